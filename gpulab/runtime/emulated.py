"""The back end for CPU tensors."""

from __future__ import annotations

import functools
import threading
from collections.abc import Sequence
from typing import NamedTuple

import torch

from gpulab.emulator import devices
from gpulab.emulator.frontend import recipe
from gpulab.emulator.frontend.rewriter import rewrite
from gpulab.emulator.machine import HostArray, InterruptedAt, Machine
from gpulab.emulator.tracing.findings import Finding, findings_of
from gpulab.emulator.tracing.symbols import Symbols
from gpulab.emulator.tracing.tables import Fault, Level, Tables, frames_of
from gpulab.errors import CompileError, Interrupted, KernelError
from gpulab.runtime import diagnostics, toolchain, unloading
from gpulab.runtime.build import BuildFailed, Recipe, build, debug_file
from gpulab.runtime.library import INCLUDE_FOLDER, Library, Program, Reply, Signature
from gpulab.runtime.output import c_output_discarded
from gpulab.runtime.parameters import Argument, Number, Parameter, Passing
from gpulab.runtime.source import MAIN_FILE

_PRELUDE = "".join(
    f'#include "{header}"\n'
    for header in (
        "cuda_runtime.h",
        "gpulab_checked_libc.h",
        "gpulab_unload_hook.h",
        "gpulab_guard.h",
    )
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


class Traced(NamedTuple):
    findings: list[Finding]
    tables: Tables
    symbols: Symbols


class _Faulted(Exception):
    def __init__(self, fault: Fault) -> None:
        self.fault = fault


class EmulatedLibrary(Library):
    def __init__(self, program: Program) -> None:
        diagnostics.refuse_as_nvcc_does(program.source)
        self._machine = machine()
        source = program.source.transformed(rewrite)
        flags = recipe.kernel_flags(clang=toolchain.host_compiler().is_clang)
        macros = tuple(flag for flag in program.flags if flag.startswith(("-D", "-U")))
        path = program.build(
            Recipe(
                _PRELUDE + program.with_entry_points(source.text),
                flags + macros + devices.flags_for(program.emulated_gpu),
                (recipe.INCLUDE_FOLDER, INCLUDE_FOLDER),
                source.headers,
            )
        )
        with self._machine.lock:  # Loading and unloading both call into the runtime.
            super().__init__(program, path)
            unloading.when_collected(self.handle)
            unloading.close_unused()
        self._compiled_text = source.text
        self._symbols = Symbols(debug_file(path), self.handle.gpulab_call, MAIN_FILE)

    def call(self, signature: Signature, arguments: Sequence[Argument]) -> Number | None:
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
        numbers = [argument if isinstance(argument, Number) else 0 for argument in arguments]
        with c_output_discarded(), self._machine.rehearsing() as count_threads:
            try:
                self._run(signature, numbers)
            except _Faulted as faulted:
                if faulted.fault.kind != b"rehearsed-enough":
                    raise self._error_of(faulted.fault) from None
            return count_threads()

    def trace(self, signature: Signature, arguments: Sequence[Argument], level: Level) -> Traced:
        """Like a call, this leaves the tensors as they were if there is a fault."""
        host_findings = []
        with self._machine.tracing(level) as copy_tables:
            try:
                self._run(signature, arguments)
            except _Faulted:
                pass  # It is in the tables.
            except KernelError as error:
                host_findings.append(Finding(error.kind, error.line, str(error)))
            tables = copy_tables()
        actors = [actor for fault in tables.faults for actor in fault.actors]
        self._symbols.load(
            address for row in (*tables.sites, *actors) for address in frames_of(row)
        )
        findings = host_findings + findings_of(tables.faults, self._symbols, self._compiled_text)
        return Traced(findings, tables, self._symbols)

    def _error_of(self, fault: Fault) -> KernelError:
        (finding,) = findings_of([fault], self._symbols, self._compiled_text)
        quote = f"\n{self.program.source.quote(finding.line)}" if finding.line else ""
        return KernelError(f"{finding}{quote}", finding.line, finding.kind)

    def _interruption(self, signature: Signature, fault: Fault) -> Interrupted:
        (finding,) = findings_of([fault], self._symbols, self._compiled_text)
        message = f"{signature.name} was interrupted"
        if finding.thread:
            message += f" in block {finding.block}, thread {finding.thread}"
        else:
            message += " in host code"
        if finding.line:
            message += f", on line {finding.line}\n{self.program.source.quote(finding.line)}"
        return Interrupted(message, finding.line)

    def _run(self, signature: Signature, arguments: Sequence[Argument]) -> Number | None:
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
