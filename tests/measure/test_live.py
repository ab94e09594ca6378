"""Timing on a real GPU. These test what is timed, and never how fast a kernel is."""

import subprocess
import sys
from pathlib import Path

import pytest
import torch

import gpulab
from gpulab.lessons import Invert, MaxPool, rung

pytestmark = pytest.mark.gpu

PROBLEM = Invert((8, 1, 64, 64))

# Each launch lasts at least a millisecond by the GPU's own timer, however fast the GPU is.
SLOW = """
__global__ void kernel(const float* x, float* y, int count) {
  unsigned long long start, now;
  asm volatile("mov.u64 %0, %globaltimer;" : "=l"(start));
  do asm volatile("mov.u64 %0, %globaltimer;" : "=l"(now)); while (now - start < 1100000);
  for (int i = threadIdx.x; i < count; i += blockDim.x) y[i] = 1 - x[i];
}
void invert(const float* x, float* y, int count, bool own_stream = false) {
  static cudaStream_t own = nullptr;
  if (!own) cudaStreamCreateWithFlags(&own, cudaStreamNonBlocking);
  kernel<<<1, 256, 0, own_stream ? own : 0>>>(x, y, count);
}"""


@pytest.mark.parametrize("own_stream", [False, True])
def test_the_time_covers_the_kernel_on_any_stream(own_stream):
    with torch.cuda.stream(torch.cuda.Stream()):
        board = gpulab.bench(gpulab.compile(SLOW), PROBLEM, own_stream=own_stream)
    assert board["kernel"].correct
    assert board["kernel"].microseconds > 1000
    assert board.origin == f"Measured live on {torch.cuda.get_device_name()}"


def test_a_wrong_kernel_gets_no_rank_and_spoils_nothing():
    vandal = gpulab.compile(
        "void invert(float* x, float* y, int count) { cudaMemsetAsync(x, 0, 4 * count); }",
        name="vandal",
    )
    board = gpulab.bench([vandal, rung("invert")], PROBLEM)
    assert [row.correct for row in board.rows] == [False, True, True, True]
    assert str(board).splitlines()[6].split()[0] == "vandal"


def test_a_refusal_is_a_note():
    problem = MaxPool((2, 3, 16, 16), window=3, dtype=torch.float16)
    row = gpulab.bench(rung("half_pairs"), problem)["half_pairs"]
    assert row.microseconds is None
    assert "2x2 pooling only" in row.note


def test_a_call_waits_for_work_on_a_side_stream():
    x, y = torch.zeros(2, 1024, device="cuda")
    invert = rung("invert").invert
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(50_000_000)
        x.fill_(3)
        invert(x, y, 1024)
        assert y.tolist() == [-2] * 1024


def test_a_fault_says_that_the_context_is_dead():
    script = """
import torch, gpulab
from gpulab.lessons import rung
x = torch.zeros(4, device="cuda")
try:
    rung("invert").invert(None, x, 4)
except gpulab.KernelError as error:
    print(error.kind, error)
"""
    run = subprocess.run(
        [sys.executable, "-c", script],
        capture_output=True,
        text=True,
        check=False,
        cwd=Path(gpulab.__file__).parent.parent,
    )
    assert run.stdout.startswith("out-of-bounds"), run.stderr
    assert "until Python restarts" in run.stdout
    assert "emulator" in run.stdout
