"""The memory behind an extension's tensors on the emulator.

PyTorch keeps a tensor where it always does. Once the extension takes the address of one that is
"on the GPU", it also has a copy in one of the emulator's guarded buffers. The two are brought into
step around each operation of PyTorch's, and when the call ends.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch

from gpulab.emulator.machine import HostArray, Machine


def span_of(tensor: torch.Tensor) -> range:
    """The bytes of its storage from a tensor's first element to its last."""
    start = int(tensor.storage_offset()) * tensor.element_size()
    if tensor.numel() == 0:
        return range(start, start)
    steps = sum((size - 1) * step for size, step in zip(tensor.shape, tensor.stride(), strict=True))
    return range(start, start + (steps + 1) * tensor.element_size())


@dataclass(eq=False)
class Memory:
    """A stretch of a storage, which a tensor shares with its views."""

    storage: torch.UntypedStorage
    span: range
    is_on_device: bool
    name: str = ""
    frames: Sequence[int] = ()  # Where the extension made it, if it is no argument.
    is_unwritten: bool = False
    is_borrowed: bool = False  # From `from_blob`, so its own address is the one to use.
    buffer: int | None = None  # The address of the emulator's copy.
    original: torch.UntypedStorage | None = None  # An argument's bytes, once they may change.

    @classmethod
    def of(cls, tensor: torch.Tensor, is_on_device: bool, frames: Sequence[int]) -> Memory:
        storage = tensor.untyped_storage()
        return cls(storage, range(storage.nbytes()), is_on_device, frames=frames)

    def holds(self, tensor: torch.Tensor) -> bool:
        return bool(tensor.untyped_storage()._cdata == self.storage._cdata)

    def address_of(self, tensor: torch.Tensor, machine: Machine) -> int:
        """The address that the extension gets for a tensor's first element."""
        if not self.is_on_device or self.is_borrowed:
            return tensor.data_ptr()
        span = span_of(tensor)
        if span.start < self.span.start or span.stop > self.span.stop:  # After resize_, say.
            self.read_back(machine, self.span)
            self.release(machine)
            self.span = range(self.storage.nbytes())
        if self.buffer is None:
            host = 0 if self.is_unwritten else self.storage.data_ptr() + self.span.start
            size = tensor.element_size()
            array = HostArray(self.name, host, len(self.span), size, self.span.start, False)
            self.buffer = machine.copy_in(array)
        return self.buffer + span.start - self.span.start

    def read_back(self, machine: Machine, span: range) -> None:
        """Lets PyTorch see what kernels have written."""
        if self.buffer is not None:
            machine.copy_out(*self._addresses(self.buffer, span))

    def write_through(self, machine: Machine, span: range) -> None:
        """Lets kernels see what PyTorch has written."""
        self.is_unwritten = False
        if self.buffer is not None:
            host, buffer, size = self._addresses(self.buffer, span)
            machine.overwrite(buffer, host, size)

    def release(self, machine: Machine) -> None:
        if self.buffer is not None:
            machine.release(self.buffer)
            self.buffer, self.is_unwritten = None, False

    def save_original(self) -> None:
        if self.original is None:
            self.original = self.storage[self.span.start : self.span.stop].clone()

    def restore_original(self) -> None:
        if self.original is not None and self.original.nbytes() == len(self.span):
            self.storage[self.span.start : self.span.stop].copy_(self.original)

    def _addresses(self, buffer: int, span: range) -> tuple[int, int, int]:
        """Of a span in the storage and in the buffer, and its size."""
        start, stop = max(span.start, self.span.start), min(span.stop, self.span.stop)
        size = max(stop - start, 0)
        return self.storage.data_ptr() + start, buffer + start - self.span.start, size


def memories_of(arguments: Mapping[str, torch.Tensor], is_on_device: bool) -> dict[str, Memory]:
    """Each has only its own bytes, so that an overrun shows, unless it overlaps another."""
    memories: dict[str, Memory] = {}
    for name, tensor in sorted(arguments.items(), key=lambda item: span_of(item[1]).start):
        span = span_of(tensor)
        for memory in memories.values():
            if memory.holds(tensor) and span.start < memory.span.stop:
                memory.span = range(memory.span.start, max(memory.span.stop, span.stop))
                break
        else:
            memory = Memory(tensor.untyped_storage(), span, is_on_device, name)
        memories[name] = memory
    return memories
