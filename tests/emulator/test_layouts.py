"""Python's copies of C++ structures and enumerations, against the compiler's own."""

import ctypes
import enum
import subprocess

import numpy as np

from gpulab.emulator.frontend import recipe
from gpulab.emulator.tracing import symbols, tables
from gpulab.runtime import library, parameters, toolchain
from gpulab.runtime.programs import counter_tables

HEADERS = ("dlfcn.h", "trace.h", "rehearsal.cpp", "programs.cpp", "gpulab_binding.h")
# What those of tables.py are called in C++, where that differs.
NAMES = {"Launch": "TracedLaunch", "Buffer": "TracedBuffer"}
OTHER_STRUCTURES = {
    "Touch": tables._TOUCH,
    "Request": tables._REQUEST,
    "CountedKernelRow": counter_tables._Row,
    "Dl_info": symbols._DlInfo,
    "gpulab::binding::Type": parameters.CType,
    "gpulab::binding::Function": library._CFunction,
}


def defined_in_tables(base):
    return {
        NAMES.get(name, name): value
        for name, value in vars(tables).items()
        if isinstance(value, type) and issubclass(value, base)
    }


def claims_about(name, structure):
    if isinstance(structure, np.dtype):
        size = structure.itemsize
        fields = [(field, at, kind.itemsize) for field, (kind, at) in structure.fields.items()]
    else:
        size = ctypes.sizeof(structure)
        members = {field: getattr(structure, field) for field, _ in structure._fields_}
        fields = [(field, member.offset, member.size) for field, member in members.items()]
    yield f"sizeof({name}) == {size}"
    for field, offset, field_size in fields:
        yield f"offsetof({name}, {field}) == {offset}"
        yield f"sizeof({name}::{field}) == {field_size}"


def test_the_compiler_agrees_with_every_offset_size_and_enumerator():
    claims = []
    for name, structure in (defined_in_tables(ctypes.Structure) | OTHER_STRUCTURES).items():
        claims += claims_about(name, structure)
    for name, members in defined_in_tables(enum.IntEnum).items():
        claims += [f"int({name}::{member.name.lower()}) == {member.value}" for member in members]
    assert "offsetof(Fault, kind) == 0" in claims
    assert "int(Space::global) == 0" in claims

    lines = [f'#include "{header}"' for header in HEADERS]
    lines += [f"using namespace gpulab::emulator{inner};" for inner in ("", "::trace")]
    lines += [f'static_assert({claim}, "{claim}");' for claim in claims]
    folders = (recipe.INCLUDE_FOLDER, recipe.RUNTIME_FOLDER, library.INCLUDE_FOLDER)
    command = [toolchain.host_compiler().path, "-std=c++17", "-fsyntax-only", "-xc++", "-"]
    command += [*recipe.RUNTIME_FLAGS, *(f"-I{folder}" for folder in folders)]
    compiled = subprocess.run(
        command, input="\n".join(lines), capture_output=True, text=True, check=False
    )
    assert compiled.returncode == 0, compiled.stderr
