"""The back end for CPU tensors."""

from __future__ import annotations

import functools
import threading
from collections.abc import Sequence

import torch

from gpulab.emulator import recipe, symbols
from gpulab.emulator.machine import Fault, HostArray, Machine
from gpulab.emulator.rewriter import rewrite
from gpulab.errors import CompileError, KernelError
from gpulab.runtime import toolchain
from gpulab.runtime.build import BuildFailed, Recipe, build
from gpulab.runtime.library import INCLUDE_FOLDER, Library, Program, Reply, Signature
from gpulab.runtime.parameters import Argument, Number
from gpulab.runtime.source import MAIN_FILE

_PRELUDE = "".join(
    f'#include "{header}"\n'
    for header in ("cuda_runtime.h", "gpulab_checked_libc.h", "gpulab_guard.h")
)


_starting = threading.Lock()


def machine() -> Machine:
    """The process has one, because its runtime has one set of state to guard."""
    with _starting:
        return _start_machine()


@functools.cache
def _start_machine() -> Machine:
    folders = (recipe.INCLUDE_FOLDER, recipe.RUNTIME_FOLDER)
    try:
        return Machine(build(Recipe(recipe.runtime_source(), recipe.RUNTIME_FLAGS, folders)))
    except BuildFailed as failure:
        compiler = toolchain.host_compiler().path
        raise CompileError(f"{compiler} cannot build the emulator's runtime:\n{failure}") from None


class EmulatedLibrary(Library):
    def __init__(self, program: Program) -> None:
        self._machine = machine()
        source = program.source.transformed(rewrite)
        flags = recipe.kernel_flags(clang=toolchain.host_compiler().is_clang)
        macros = tuple(flag for flag in program.flags if flag.startswith(("-D", "-U")))
        path = program.build(
            Recipe(
                _PRELUDE + program.with_entry_points(source.text),
                flags + macros,
                (recipe.INCLUDE_FOLDER, INCLUDE_FOLDER),
                source.headers,
            )
        )
        super().__init__(program, path)

    def call(self, signature: Signature, arguments: Sequence[Argument]) -> Number | None:
        arrays = {
            position: _host_array(signature.parameters[position].name, argument)
            for position, argument in enumerate(arguments)
            if isinstance(argument, torch.Tensor)
        }
        values = [argument if isinstance(argument, Number) else 0 for argument in arguments]
        reply = Reply()
        with self._machine.on_device(list(arrays.values())) as addresses:
            for position, address in zip(arrays, addresses, strict=True):
                values[position] = address
            outcome = self._machine.run(
                self.handle.gpulab_call,
                signature.index,
                *(signature.slots.pack(*values), reply.result, reply.message),
            )
            if isinstance(outcome, Fault):
                raise self._error(outcome)
            return reply.read(signature, outcome)

    def _error(self, fault: Fault) -> KernelError:
        frames = fault.frames[: fault.frame_count]
        places = symbols.source_lines(self.path, self.handle.gpulab_call, frames)
        line = next((number for file, number in places if file == MAIN_FILE), None)
        kind, message = fault.kind.decode(), fault.message.decode(errors="replace")
        if line is None:
            return KernelError(f"{kind}: {message}", None, kind)
        quote = self.program.source.quote(line)
        return KernelError(f"{kind} on line {line}: {message}\n{quote}", line, kind)


def _host_array(name: str, tensor: torch.Tensor) -> HostArray:
    size = tensor.element_size()
    offset = int(tensor.storage_offset()) * size
    return HostArray(name, tensor.data_ptr(), tensor.numel() * size, size, offset)
