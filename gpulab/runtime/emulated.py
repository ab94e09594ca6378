"""The back end for CPU tensors."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch

from gpulab.emulator.frontend import recipe
from gpulab.emulator.machine import HostArray, InterruptedAt
from gpulab.emulator.tracing.findings import Finding, findings_of, needs_text
from gpulab.emulator.tracing.symbols import Symbols
from gpulab.emulator.tracing.tables import Fault, Level, Tables, frames_of
from gpulab.errors import Interrupted, KernelError
from gpulab.runtime import diagnostics, toolchain, unloading
from gpulab.runtime.build import Recipe, compiled_texts
from gpulab.runtime.direct_build import debug_file, machine
from gpulab.runtime.library import INCLUDE_FOLDER, Library, Program, Reply, Signature
from gpulab.runtime.output import c_output_discarded
from gpulab.runtime.parameters import Argument, Number, Parameter, Passing
from gpulab.runtime.source import MAIN_FILE

__all__ = ["PRELUDE", "EmulatedLibrary", "Traced", "machine", "recipe_for"]

PRELUDE = "".join(
    f'#include "{header}"\n'
    for header in (
        "cuda_runtime.h",
        "gpulab_checked_libc.h",
        "gpulab_unload_hook.h",
        "gpulab_guard.h",
    )
)


def recipe_for(
    text: str,
    headers: tuple[tuple[str, str], ...],
    macros: Sequence[str],
    prelude: str = recipe.CUDA_PRELUDE,
) -> Recipe:
    """How to build CUDA text for the emulator. `macros` are -D and -U flags."""
    flags = recipe.kernel_flags(clang=toolchain.host_compiler().is_clang)
    folders = (recipe.INCLUDE_FOLDER, INCLUDE_FOLDER)
    return Recipe(text, (*flags, *macros), folders, headers, prelude=prelude)


class Traced(NamedTuple):
    findings: list[Finding]
    tables: Tables
    symbols: Symbols
    result: Any = None
    tensors: Mapping[str, torch.Tensor] = {}  # Those that an extension made, by their names.


class _Faulted(Exception):
    def __init__(self, fault: Fault) -> None:
        self.fault = fault


class EmulatedLibrary(Library):
    def __init__(self, program: Program) -> None:
        diagnostics.refuse_as_nvcc_does(program.source)
        self._machine = machine()
        self._recipe = self._recipe_of(program)
        path = program.build(self._recipe)
        self._load(program, path)
        self._symbols = Symbols(
            debug_file(path),
            self.handle.gpulab_call,
            MAIN_FILE,
            headers=program.source.header_names,
        )

    def _recipe_of(self, program: Program) -> Recipe:
        macros = [flag for flag in program.flags if flag.startswith(("-D", "-U"))]
        return recipe_for(
            program.with_entry_points(program.source.text),
            program.source.headers,
            [*macros, *program.emulator_flags],
            PRELUDE,
        )

    def _load(self, program: Program, path: Path) -> None:
        with self._machine.lock:  # Loading and unloading both call into the runtime.
            super().__init__(program, path)
            unloading.when_collected(self.handle)
            unloading.close_unused()

    def call(self, signature: Signature, arguments: Sequence[Argument]) -> Any:
        try:
            return self._run(signature, arguments)
        except _Faulted as faulted:
            raise self._error_of(faulted.fault) from None

    def rehearse(self, signature: Signature, arguments: Sequence[Argument | None]) -> list[int]:
        """Runs a host function with its kernels skipped, and returns each launch's thread count.

        Every pointer is null, and copies and memsets are skipped, so the problem may have any
        size. It stops after 4,096 launches, and prints nothing. A launch that a GPU refuses
        raises KernelError at once, even if the host code would have cleared the error.
        """
        with c_output_discarded(), self._machine.rehearsing() as count_threads:
            try:
                self._run(signature, self._without_data(arguments))
            except _Faulted as faulted:
                if faulted.fault.kind != b"rehearsed-enough":
                    raise self._error_of(faulted.fault) from None
            return count_threads()

    def trace(self, signature: Signature, arguments: Sequence[Argument], level: Level) -> Traced:
        """Like a call, this leaves the tensors as they were if there is a fault."""
        host_findings, result = [], None
        with self._machine.tracing(level) as copy_tables:
            try:
                result = self._run(signature, arguments)
            except _Faulted:
                pass  # It is in the tables.
            except KernelError as error:
                host_findings.append(Finding(error.kind, error.line, str(error)))
            tables = copy_tables()
        actors = [actor for fault in tables.faults for actor in fault.actors]
        self._symbols.load(
            address for row in (*tables.sites, *actors) for address in frames_of(row)
        )
        findings = host_findings + self._findings(tables.faults)
        return Traced(findings, tables, self._symbols, result)

    def _without_data(self, arguments: Sequence[Argument]) -> list[Any]:
        return [argument if isinstance(argument, Number) else 0 for argument in arguments]

    def _findings(self, faults: Sequence[Fault]) -> list[Finding]:
        text = self._compiled_text if any(map(needs_text, faults)) else ""
        return findings_of(faults, self._symbols, text)

    @functools.cached_property
    def _compiled_text(self) -> str:
        return compiled_texts(self._recipe).get(MAIN_FILE, "")

    def _error_of(self, fault: Fault) -> KernelError:
        (finding,) = self._findings([fault])
        quote = f"\n{self.program.source.quote(finding.line)}" if finding.line else ""
        return KernelError(f"{finding}{quote}", finding.line, finding.kind)

    def _interruption(self, signature: Signature, fault: Fault) -> Interrupted:
        (finding,) = self._findings([fault])
        message = f"{signature.name} was interrupted"
        if finding.thread:
            message += f" in block {finding.block}, thread {finding.thread}"
        else:
            message += " in host code"
        if finding.line:
            message += f", on line {finding.line}\n{self.program.source.quote(finding.line)}"
        return Interrupted(message, finding.line)

    def _run(self, signature: Signature, arguments: Sequence[Argument]) -> Any:
        arrays = {
            position: _host_array(signature.parameters[position], argument)
            for position, argument in enumerate(arguments)
            if isinstance(argument, torch.Tensor)
        }
        values = [argument if isinstance(argument, Number) else 0 for argument in arguments]
        reply = Reply()
        with self._machine.on_device(list(arrays.values())) as addresses:
            for position, address in zip(arrays, addresses, strict=True):
                values[position] = address
            buffers = (signature.slots.pack(*values), reply.result, reply.message)
            try:
                outcome = self._machine.run(self.handle, signature.index, *buffers)
            except InterruptedAt as interrupt:
                raise self._interruption(signature, interrupt.fault) from None
            if isinstance(outcome, Fault):
                raise _Faulted(outcome)
            return reply.read(signature, outcome)


def _host_array(parameter: Parameter, tensor: torch.Tensor) -> HostArray:
    size = tensor.element_size()
    offset = int(tensor.storage_offset()) * size
    is_const = parameter.passing == Passing.CONST_POINTER
    return HostArray(
        parameter.name, tensor.data_ptr(), tensor.numel() * size, size, offset, is_const
    )
