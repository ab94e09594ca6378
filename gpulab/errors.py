"""The exceptions that users of gpulab catch."""

from __future__ import annotations


class SourceError(RuntimeError):
    """Something is wrong in a CUDA source. `line` counts from 1, and is None when unknown."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line

    def _render_traceback_(self) -> list[str]:
        # IPython shows this in place of a traceback, whose Python frames would only distract.
        return [f"{type(self).__name__}: {self}"]


class CompileError(SourceError):
    """A source does not compile, or this machine lacks the tools to compile it."""


class KernelError(SourceError):
    """A launch was refused or a kernel faulted. `kind` names the fault."""

    def __init__(self, message: str, line: int | None = None, kind: str = "cuda-error") -> None:
        super().__init__(message, line)
        self.kind = kind


class Interrupted(KeyboardInterrupt):
    """Interrupt stopped a call on the emulator. `line` is the CUDA line that was running."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line

    def _render_traceback_(self) -> list[str]:
        return [f"KeyboardInterrupt: {self}"]


class UnsupportedInput(ValueError):
    """A host function turned its arguments down by throwing `std::invalid_argument`."""

    def _render_traceback_(self) -> list[str]:
        return [f"{type(self).__name__}: {self}"]
