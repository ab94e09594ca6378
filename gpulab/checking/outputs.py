"""Output tensors that show whether a kernel wrote them, and whether it wrote beside them."""

from __future__ import annotations

import contextlib
import warnings
from collections.abc import Iterator
from dataclasses import dataclass

import torch

from gpulab.problems.problem import Problem
from gpulab.problems.tensors import Tensors, laid_out

_INTEGERS = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
# As bits, a NaN in every floating-point type, and one that no arithmetic produces.
_POISON = -3
_GUARD = 1024  # Elements on either side of an output, to catch stray writes on a GPU.


def bits(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.view(_INTEGERS[tensor.element_size()])


def is_poison(tensor: torch.Tensor) -> torch.Tensor:
    return bits(tensor) == _POISON


@dataclass(frozen=True)
class PoisonedOutputs:
    tensors: Tensors
    _allocations: Tensors  # Each output lies in the middle of one.

    @classmethod
    def make(
        cls, problem: Problem, blanks: Tensors, inputs: Tensors, device: torch.device
    ) -> PoisonedOutputs:
        """An output that has an input's name is changed in place, and starts as a copy of it."""
        tensors, allocations = {}, {}
        for name, blank in blanks.items():
            layout = laid_out(blank, channels_last=problem._definition.channels_last)
            count, integers = blank.numel(), _INTEGERS[blank.element_size()]
            whole = torch.full((count + 2 * _GUARD,), _POISON, dtype=integers, device=device)
            tensors[name] = whole.view(blank.dtype).as_strided(blank.shape, layout.stride(), _GUARD)
            allocations[name] = whole
            if name in inputs:
                tensors[name].copy_(inputs[name])
        return cls(tensors, allocations)

    def stray_writes(self) -> list[str]:
        complaints = []
        for name, whole in self._allocations.items():
            if not is_poison(whole[:_GUARD]).all():
                complaints.append(f"the kernel wrote before the start of {name}")
            if not is_poison(whole[-_GUARD:]).all():
                complaints.append(f"the kernel wrote past the end of {name}")
        return complaints


@contextlib.contextmanager
def new_tensors_poisoned() -> Iterator[None]:
    """Makes `torch::empty` give NaN, where it might hand back the reference's freed answer."""
    was_on = torch.are_deterministic_algorithms_enabled()
    only_warned = torch.is_deterministic_algorithms_warn_only_enabled()
    torch._C._set_deterministic_algorithms(True, warn_only=True)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*[dD]eterministic")
            yield
    finally:
        torch._C._set_deterministic_algorithms(was_on, warn_only=only_warned)


def empty_outputs(problem: Problem, blanks: Tensors, device: torch.device) -> Tensors:
    channels_last = problem._definition.channels_last
    return {
        name: torch.empty_like(laid_out(blank, channels_last=channels_last), device=device)
        for name, blank in blanks.items()
    }
