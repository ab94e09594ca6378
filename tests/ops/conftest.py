import pytest
import torch

from gpulab.emulator.tracing.tables import Level
from gpulab.ops import calls
from gpulab.ops.plan import Target
from gpulab.runtime.emulated import EmulatedLibrary


@pytest.fixture(autouse=True)
def traced(monkeypatch):
    """Every emulated call of these tests is traced, and must have no finding."""

    def call(library, signature, arguments):
        assert library.trace(signature, arguments, Level.FINDINGS).findings == []

    monkeypatch.setattr(EmulatedLibrary, "call", call)


@pytest.fixture
def noise():
    """Seeded values in a layout, starting `offset` elements past an aligned address."""

    def make(shape, dtype=torch.float32, channels_last=False, device="cpu", offset=0, seed=0):
        values = torch.randn(shape, generator=torch.Generator().manual_seed(seed))
        layout = torch.channels_last if channels_last else torch.contiguous_format
        strides = torch.empty(shape, memory_format=layout).stride()
        storage = torch.empty(values.numel() + offset, dtype=dtype, device=device)
        return storage.as_strided(shape, strides, offset).copy_(values)

    return make


@pytest.fixture
def plans(monkeypatch):
    """The plans that calls have used, so that a test knows which kernel it has exercised."""
    monkeypatch.setattr(calls, "_calls", {})
    return lambda: [call.plan for call in calls._calls.values()]


@pytest.fixture
def as_a_t4(monkeypatch, plans):
    """Plans for a T4. On a newer GPU, a T4's code is built for that GPU to run."""
    monkeypatch.setattr(Target, "of", classmethod(lambda cls, device: cls(75, 64 * 1024)))
    monkeypatch.setattr(
        "gpulab.runtime.nvcc._target_flag", lambda each: f"-gencode=arch=compute_75,code=sm_{each}"
    )
