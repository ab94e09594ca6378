"""An allocation that fails is blamed on its true cause."""

import contextlib
import resource
import sys

import psutil
import pytest
import torch

import gpulab
from gpulab.runtime import emulated

pytestmark = pytest.mark.usefixtures("no_gpu")

SOURCE = """__global__ void kernel(float* y) { *y = 1; }
void use(long bytes, int times) {
  float* buffer;
  for (int i = 0; i < times; ++i) cudaMalloc(&buffer, bytes);
  cudaMemset(buffer, 0, 4);
  kernel<<<1, 1>>>(buffer);
  cudaFree(buffer);
}
void take(const uint8_t* x) {}"""


@pytest.fixture
def module():
    return gpulab.compile(SOURCE)


@pytest.fixture
def little_room():
    limits = emulated.machine().limits
    before, limits.allocated_bytes = limits.allocated_bytes, 2**24
    yield
    limits.allocated_bytes = before


@contextlib.contextmanager
def lowered(limit, value):
    before = resource.getrlimit(limit)
    resource.setrlimit(limit, (value, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(limit, before)


@pytest.mark.parametrize(
    ("size", "times", "words"),
    [
        (-400, 1, "cannot allocate -400 bytes: the size is negative"),
        (2**31, 1, "less than 2 GiB"),
        (2**20, 17, "allows 16 MiB in all: a cudaFree is missing"),
        (4, 9000, "8192 buffers are in use"),
    ],
)
def test_cuda_malloc_is_blamed_and_not_the_null_pointer(module, little_room, size, times, words):
    with pytest.raises(gpulab.KernelError, match=words) as error:
        module.use(size, times)
    assert (error.value.kind, error.value.line) == ("cuda-error", 4)
    module.use(2**23, 1)


def test_a_tensor_that_is_too_large_is_named(module):
    with pytest.raises(gpulab.KernelError, match=r"copy x, .* less than 2 GiB"):
        module.take(torch.empty(2**31, dtype=torch.uint8))


@pytest.mark.skipif(sys.platform != "linux", reason="macOS does not enforce these limits")
@pytest.mark.parametrize(
    ("limit", "in_use", "words"),
    [(resource.RLIMIT_AS, "vms", "ulimit -v"), (resource.RLIMIT_DATA, "data", "ulimit -d")],
)
def test_a_limit_on_the_process_is_named(module, limit, in_use, words):
    x = torch.empty(2**30, dtype=torch.uint8)
    room = getattr(psutil.Process().memory_info(), in_use) + 2**29
    for call in (lambda: module.take(x), lambda: module.use(2**30, 1)):
        with lowered(limit, room), pytest.raises(gpulab.KernelError, match=words) as error:
            call()
        assert "2 GiB" not in str(error.value)
