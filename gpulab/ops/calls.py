"""Remembers all that was worked out for a call, so that the next like it only has to launch."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor

from gpulab.ops.plan import Launch, Plan, launcher

Result = TypeVar("Result")

_MOST_REMEMBERED = 4096


class Call:
    """A plan, for inputs of one shape, layout and alignment on one device."""

    def __init__(
        self,
        plan: Plan,
        x: Tensor,
        layout: torch.memory_format,
        out_shape: Sequence[int],
        items: int,
    ) -> None:
        self.plan = plan
        self.layout = layout
        self.items = items
        self.launch: Launch = launcher(plan, x.device, items) if items else lambda *_: None
        self.out_shape = tuple(out_shape)
        self.out_strides = torch.empty(out_shape, device="meta", memory_format=layout).stride()
        self._is_laid_out = x.is_contiguous(memory_format=layout)

    def run(self, x: Tensor, *others: Tensor | None) -> Tensor:
        y = x.new_empty_strided(self.out_shape, self.out_strides)
        self.launch(x if self._is_laid_out else x.contiguous(memory_format=self.layout), *others, y)
        return y


_calls: dict[Hashable, Call] = {}


def form_of(x: Tensor) -> Hashable:
    """All that a plan may depend on: everything but the values."""
    return x.shape, x.stride(), x.dtype, x.get_device(), x.data_ptr() % 16


def cached_call(key: Hashable, prepare: Callable[..., Call], *arguments: object) -> Call:
    call = _calls.get(key)
    if call is None:
        if len(_calls) >= _MOST_REMEMBERED:
            _calls.clear()
        call = _calls[key] = prepare(*arguments)
    return call


def remembering(read: Callable[..., Result]) -> Callable[..., Result]:
    """Reading a call's arguments takes as long as launching it, so the reading is cached too."""
    cached = functools.lru_cache(_MOST_REMEMBERED, typed=True)(read)

    def read_quickly(*arguments: Any) -> Result:
        try:
            return cached(*arguments)
        except TypeError:  # A list cannot be a key. A real mistake is raised again.
            pass
        return read(*arguments)

    return read_quickly
