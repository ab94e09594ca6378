"""A rehearsal runs host code alone, on a problem of any size."""

import pytest
import torch

import gpulab
from gpulab.errors import UnsupportedInput
from gpulab.runtime.emulated import EmulatedLibrary
from gpulab.runtime.library import Program
from gpulab.runtime.source import Source

SOURCE = """__global__ void kernel(float* y) { *y = 1; }
void launch(float* y, long columns, int rows, int launches) {
  if (columns < 0) throw std::invalid_argument("no negative sizes");
  printf("launching\\n");
  fprintf(stderr, "launching\\n");
  float* scratch;
  cudaMalloc(&scratch, columns * rows);
  cudaMemset(y, 0, 4);
  cudaMemcpy(scratch, y, 1, cudaMemcpyDeviceToDevice);
  for (int i = 0; i != launches; ++i) kernel<<<dim3(columns, rows), i ? 1024 : 1>>>(y);
  cudaFree(scratch);
  cudaGetLastError();
}"""


@pytest.fixture(scope="module")
def library():
    return EmulatedLibrary(Program(Source(SOURCE, ()), ("launch",), ()))


def rehearse(library, *numbers):
    return library.rehearse(library.signature("launch"), [None, *numbers])


def test_counts_the_threads_of_each_launch_and_prints_nothing(library, capfd):
    blocks = (2**31 - 1) * 65535
    assert rehearse(library, 2**31 - 1, 65535, 2) == [blocks, blocks * 1024]
    assert tuple(capfd.readouterr()) == ("", "")


def test_stops_an_endless_loop_of_launches(library):
    assert len(rehearse(library, 1, 1, -1)) == 4096


def test_a_refused_launch_raises_though_the_host_clears_the_error(library):
    with pytest.raises(gpulab.KernelError) as error:
        rehearse(library, 1, 65536, 1)
    assert (error.value.kind, error.value.line) == ("invalid-launch", 10)


def test_the_next_call_runs_its_kernels(library):
    with pytest.raises(UnsupportedInput):
        rehearse(library, -1, 1, 1)
    y = torch.zeros(1)
    library.call(library.signature("launch"), [y, 1, 1, 1])
    assert y.item() == 1
