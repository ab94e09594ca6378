"""The exceptions for a failed TORCH_CHECK, which is how an extension turns its arguments down."""

from __future__ import annotations

from gpulab.errors import SourceError, UnsupportedInput


class FailedCheck(SourceError, UnsupportedInput):
    """It is a RuntimeError, as in PyTorch. `gpulab.check` takes it for a refusal."""


class FailedTypeCheck(FailedCheck, TypeError):
    pass


class FailedIndexCheck(FailedCheck, IndexError):
    pass


class NotImplementedForInput(FailedCheck, NotImplementedError):
    pass


_BY_PYTORCH_TYPE = {
    "TypeError": FailedTypeCheck,
    "IndexError": FailedIndexCheck,
    "NotImplementedError": NotImplementedForInput,
}


def failed_check(python_type: str, message: str, line: int | None = None) -> FailedCheck:
    """`python_type` names the exception that PyTorch would raise."""
    return _BY_PYTORCH_TYPE.get(python_type, FailedCheck)(message, line)
