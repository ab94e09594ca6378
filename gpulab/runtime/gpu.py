"""The back end for CUDA tensors."""

from __future__ import annotations

import ctypes
import os
import shlex
from collections.abc import Callable, Sequence

import torch

from gpulab.errors import CompileError, KernelError
from gpulab.runtime import toolchain
from gpulab.runtime.build import Recipe
from gpulab.runtime.library import INCLUDE_FOLDER, Library, Program, Reply, Signature
from gpulab.runtime.parameters import Argument, Number

# torch turns half's operators off for its own headers' sake. Plain CUDA expects them.
_AS_PLAIN_NVCC = (
    "-U__CUDA_NO_HALF_OPERATORS__",
    "-U__CUDA_NO_HALF_CONVERSIONS__",
    "-U__CUDA_NO_HALF2_OPERATORS__",
    "-U__CUDA_NO_BFLOAT16_CONVERSIONS__",
)


def architecture(device: torch.device | None = None) -> int:
    major, minor = torch.cuda.get_device_capability(device)
    return 10 * major + minor


def why_unusable() -> str | None:
    """Why kernels cannot run on a GPU here, or None if they can."""
    if not torch.cuda.is_available():
        return f"PyTorch sees no NVIDIA GPU{_why_unseen()}."
    try:
        fitting_nvcc()
    except CompileError as error:
        return str(error)
    return None


def fitting_nvcc() -> toolchain.Compiler:
    """An nvcc that suits both the GPU and its driver. Raises CompileError, with the remedy."""
    nvcc = toolchain.nvcc_for(architecture())
    if toolchain.is_newer_than_driver(release := toolchain.release(nvcc)):
        raise CompileError(
            f"nvcc {release} is too new for this NVIDIA driver: update the driver, or set "
            "CUDA_HOME to an older toolkit; CPU tensors still run on the emulator."
        )
    return nvcc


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
        if torch.__version__ < "2.9":  # Before that, torch adds targets of its own to our flags.
            os.environ["TORCH_CUDA_ARCH_LIST"] = f"{architecture // 10}.{architecture % 10}"
        flags = (_target_flag(architecture), "-lineinfo", *_AS_PLAIN_NVCC)
        recipe = Recipe(
            cpp_source='#include "gpulab_guard.h"',
            cpp_flags=(),
            include_folders=(INCLUDE_FOLDER,),
            headers=program.source.headers,
            cuda_source=program.with_entry_points(program.source.text),
            cuda_flags=(*flags, *_thread_flags(), *program.flags),
            nvcc=toolchain.nvcc_for(architecture),
        )
        super().__init__(program, program.build(recipe))
        self.handle.gpulab_take_error.restype = ctypes.c_char_p

    def call(self, signature: Signature, arguments: Sequence[Argument]) -> Number | None:
        if torch.cuda.is_current_stream_capturing():
            raise RuntimeError(
                f"{signature.name} waits for its kernels, so it cannot be captured in a CUDA graph"
            )
        # A launch that names no stream does not wait for the work on PyTorch's side streams.
        self._wait(signature)
        result = self.prepare(signature, arguments)()
        self._wait(signature)
        return result

    def prepare(
        self, signature: Signature, arguments: Sequence[Argument]
    ) -> Callable[[], Number | None]:
        """A call that checks its launches but does not wait for them. It is what gets timed."""
        enqueue, values = self.enqueuer(signature), [_slot_value(each) for each in arguments]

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
            return reply.read(signature, status) if status or signature.result.dtype else None

        return enqueue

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
        kinds = {b"illegal memory": "out-of-bounds", b"misaligned": "misaligned"}
        return KernelError(
            f"{message} The GPU is unusable until Python restarts (Kernel > Restart). {advice}",
            kind=next((kind for words, kind in kinds.items() if words in error), "cuda-error"),
        )


def _target_flag(architecture: int) -> str:
    return f"-gencode=arch=compute_{architecture},code=sm_{architecture}"


def _thread_flags() -> tuple[str, ...]:
    """With two threads, nvcc preprocesses for the host and for the device at once."""
    folder = os.environ.get("TMPDIR") or "/tmp"
    # It then sends their output to files there, by a shell command that does not quote the path.
    return ("--threads=2",) if shlex.quote(folder) == folder else ()


def _slot_value(argument: Argument) -> Number:
    if isinstance(argument, torch.Tensor):
        return argument.data_ptr()
    if isinstance(argument, torch.cuda.Stream):
        return argument.cuda_stream
    return 0 if argument is None else argument
