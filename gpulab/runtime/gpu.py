"""The back end for CUDA tensors."""

from __future__ import annotations

import ctypes
import os
import re
from collections.abc import Callable, Sequence

import torch

from gpulab.errors import CompileError, KernelError
from gpulab.runtime import nvcc, toolchain, waiting
from gpulab.runtime.build import Recipe
from gpulab.runtime.library import Library, Program, Reply, Signature
from gpulab.runtime.parameters import Argument, Number
from gpulab.runtime.toolchain import Compiler

OLDEST_WITH_MMA = 75

# How nvcc turns down what only a later GPU or a later CUDA has.
_TOO_OLD = re.compile(
    r"requires \.target sm_\d+|not supported on \.target|requires PTX ISA"
    r'|identifier "__\w+" is undefined|namespace "nvcuda" has no member'
    r"|name must be a namespace name\n.*nvcuda"
)


def architecture(device: torch.device | None = None) -> int:
    major, minor = torch.cuda.get_device_capability(device)
    return 10 * major + minor


def why_unusable() -> str | None:
    """Why kernels cannot run on a GPU here, or None if they can."""
    if not torch.cuda.is_available():
        return f"PyTorch sees no NVIDIA GPU{_why_unseen()}."
    try:
        nvcc.choose(architecture())
    except CompileError as error:
        return str(error)
    return None


def is_present() -> bool:
    """Whether this machine has an NVIDIA GPU that the user has not hidden, usable or not."""
    return torch.cuda.is_available() or (not is_hidden() and toolchain.driver() is not None)


def suggests_old_tools(error: CompileError) -> bool:
    """Whether nvcc may have refused a source only because the GPU or the toolkit is too old."""
    return bool(_TOO_OLD.search(str(error)))


def explain_old_tools(error: CompileError, name: str) -> str:
    # ptxas names a line of a temporary file, and repeats itself for each use of an instruction.
    from_ptxas = re.search(r"ptxas .*; error *: (.*)", str(error))
    words = from_ptxas[1] if from_ptxas else "\n".join(str(error).splitlines()[:2])
    return f"This GPU (sm_{architecture()}) or its CUDA is too old for {name}. nvcc says: {words}"


def is_hidden() -> bool:
    return os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")


def _why_unseen() -> str:
    if is_hidden():
        return ", because CUDA_VISIBLE_DEVICES hides them all"
    if toolchain.driver() is None:
        return ""
    if torch.version.cuda is None:
        return ", because it is a build for the CPU only: install one for CUDA from pytorch.org"
    if toolchain.is_newer_than_driver(torch.version.cuda):
        return (
            f", because its CUDA {torch.version.cuda} is too new for the driver: update the "
            "driver, or install a PyTorch for an older CUDA"
        )
    return ", though a driver is installed: see whether `nvidia-smi` lists a GPU"


class GpuLibrary(Library):
    def __init__(self, program: Program, architecture: int) -> None:
        recipe = self._recipe_of(program, nvcc.choose(architecture), architecture)
        super().__init__(program, program.build(recipe))
        self.handle.gpulab_take_error.restype = ctypes.c_char_p

    def call(self, signature: Signature, arguments: Sequence[Argument]) -> Number | None:
        if torch.cuda.is_current_stream_capturing():
            raise RuntimeError(
                f"{signature.name} waits for its kernels, so it cannot be captured in a CUDA graph"
            )
        device = torch.cuda.current_device()
        enqueue = self.prepare(signature, arguments)

        def call_and_wait() -> Number | None:
            torch.cuda.set_device(device)  # Each thread has its own current device.
            # A launch that names no stream does not wait for the work on PyTorch's side streams.
            self._wait(signature)
            result = enqueue()
            self._wait(signature)
            return result

        return waiting.interruptibly(signature.name, call_and_wait)

    def prepare(
        self, signature: Signature, arguments: Sequence[Argument]
    ) -> Callable[[], Number | None]:
        """A call that checks its launches but does not wait for them. It is what gets timed."""
        enqueue = self.enqueuer(signature)
        values = [_slot_value(argument) for argument in arguments]

        def call(_keep_alive: object = arguments) -> Number | None:
            return enqueue(*values)

        return call

    def enqueuer(self, signature: Signature) -> Callable[..., Number | None]:
        """The same for any arguments, given unchecked as addresses and numbers."""
        call, take_error = self.handle.gpulab_call, self.handle.gpulab_take_error
        index, pack, reply = signature.index, signature.slots.pack, Reply()
        result, message = reply.result, reply.message

        def enqueue(*values: Number) -> Number | None:
            status = call(index, pack(*values), result, message)
            if error := take_error():
                raise self._explain(signature, error)
            if status == 0 and signature.result.dtype is None:
                return None  # The common case, and a timed one.
            return reply.read(signature, status)

        return enqueue

    def _recipe_of(self, program: Program, compiler: Compiler, architecture: int) -> Recipe:
        return nvcc.recipe(program, compiler, architecture)

    def _wait(self, signature: Signature) -> None:
        self.handle.gpulab_synchronize()
        if error := self.handle.gpulab_take_error():
            raise self._explain(signature, error)

    def _explain(self, signature: Signature, error: bytes) -> KernelError:
        message = f"{signature.name}: {error.decode()}."
        advice = "Call it with small CPU tensors, and the emulator will name the line."
        # An error that comes back after it was taken has ruined the context.
        self.handle.gpulab_synchronize()
        if self.handle.gpulab_take_error() is None:
            kind = "invalid-launch" if b"argument" in error else "cuda-error"
            return KernelError(f"{message} {advice}", kind=kind)
        kind = "cuda-error"
        if b"illegal memory" in error:
            kind = "out-of-bounds"
        elif b"misaligned" in error:
            kind = "misaligned"
        return KernelError(
            f"{message} The GPU is unusable until Python restarts (Kernel > Restart). {advice}",
            kind=kind,
        )


def _slot_value(argument: Argument) -> Number:
    if isinstance(argument, torch.Tensor):
        return argument.data_ptr()
    if isinstance(argument, torch.cuda.Stream):
        return argument.cuda_stream
    return 0 if argument is None else argument
