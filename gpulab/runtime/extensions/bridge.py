"""Python's end of emulator/frontend/pytorch/src/bridge.cpp: values in, and requests out."""

from __future__ import annotations

import ctypes
import json
import numbers
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import torch

from gpulab.errors import CompileError

_Listener = ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.c_char_p)


class Handle(NamedTuple):
    """A tensor as C++ knows it."""

    number: int
    tensor: torch.Tensor
    device: str


class Options(NamedTuple):
    """A TensorOptions."""

    dtype: torch.dtype | None
    device: torch.device | None
    memory_format: torch.memory_format | None
    requires_grad: bool


class Request(NamedTuple):
    service: str
    arguments: list[Any]
    frames: Sequence[int]  # The return addresses of the C++ code that asks.


class Bridge:
    def __init__(self, library: ctypes.CDLL, tensor_of: Callable[[int], torch.Tensor]) -> None:
        self._library = library
        self._tensor_of = tensor_of
        self._listener: Any = None
        library.gpulab_torch_connect.restype = ctypes.c_bool
        library.gpulab_torch_next_released.restype = ctypes.c_int64

    def listen(self, serve: Callable[[Request], object]) -> None:
        """Sends C++'s requests to `serve`. What it raises becomes an exception in C++."""

        def answer(message: bytes) -> bool:
            try:
                request = json.loads(message.decode(errors="replace"), object_hook=self._untagged)
                self.push(serve(Request(*request)))
            except BaseException as error:  # None can pass through the C++ frames below.
                self.push(str(error))
                return False
            return True

        self._library.gpulab_torch_clear()
        self._listener = _Listener(answer)
        if not self._library.gpulab_torch_connect(self._listener):
            raise CompileError(
                "the emulator cannot make a tensor while the extension is being loaded: give the "
                "global tensor its value inside a function"
            )

    def stop_listening(self) -> None:
        self._library.gpulab_torch_connect(None)
        self._listener = None

    def released_handles(self) -> Iterator[int]:
        while number := self._library.gpulab_torch_next_released():
            yield number

    def push(self, value: object) -> None:
        library = self._library
        if value is None:
            library.gpulab_torch_push_none()
        elif isinstance(value, bool):
            library.gpulab_torch_push_bool(ctypes.c_bool(value))
        elif isinstance(value, numbers.Integral):
            library.gpulab_torch_push_integer(ctypes.c_int64(int(value)))
        elif isinstance(value, numbers.Real):
            library.gpulab_torch_push_real(ctypes.c_double(float(value)))
        elif isinstance(value, str):
            library.gpulab_torch_push_text(value.encode())
        elif isinstance(value, torch.dtype):
            library.gpulab_torch_push_tagged(b"dtype", _name_of(value))
        elif isinstance(value, torch.device):
            library.gpulab_torch_push_tagged(b"device", str(value).encode())
        elif isinstance(value, Handle):
            self._push_tensor(value)
        elif isinstance(value, list | tuple):
            for item in value:
                self.push(item)
            library.gpulab_torch_push_list(len(value))
        else:
            raise TypeError(f"the emulator cannot pass a {type(value).__name__} to an extension")

    def _push_tensor(self, handle: Handle) -> None:
        tensor = handle.tensor
        layout = (int(tensor.storage_offset()), *tensor.shape, *tensor.stride())
        self._library.gpulab_torch_push_tensor(
            ctypes.c_int64(handle.number),
            _name_of(tensor.dtype),
            handle.device.encode(),
            ctypes.c_bool(tensor.requires_grad),
            tensor.dim(),
            (ctypes.c_int64 * len(layout))(*layout),
        )

    def _untagged(self, tagged: dict[str, list[Any]]) -> object:
        ((tag, items),) = tagged.items()
        if tag == "tensor":
            return self._tensor_of(items[0])
        if tag in ("dtype", "memory_format"):
            return getattr(torch, items[0])
        if tag == "tuple":
            return tuple(items)
        makers: dict[str, Any] = {"device": torch.device, "slice": slice, "options": Options}
        return makers[tag](*items)


def _name_of(dtype: torch.dtype) -> bytes:
    return str(dtype).removeprefix("torch.").encode()
