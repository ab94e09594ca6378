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


def test_a_launch_that_the_gpu_refuses_costs_only_its_row():
    problem = MaxPool((70_000, 1, 4, 4), window=2)
    board = gpulab.bench([rung("naive"), rung("flat")], problem)
    assert (board["naive"].correct, board["naive"].microseconds) == (False, None)
    assert board["flat"].correct


def test_where_torch_compile_cannot_run_only_its_row_is_lost(monkeypatch):
    def unsupported(*_, **__):
        raise RuntimeError("torch.compile is not supported here")

    monkeypatch.setattr(torch, "compile", unsupported)
    explorer = gpulab.explore(rung("invert"), PROBLEM.but(size=61), block_size=[64, 128])
    assert [row.microseconds is None for row in explorer.board.rows] == [False, False, True]
    assert "not supported here" in explorer.board.compiled.note


def test_enqueue_does_not_wait():
    x, y = torch.zeros(2, 1024, device="cuda")
    invert = rung("invert").invert
    invert(x, x.clone(), 1024)
    torch.cuda._sleep(2_000_000_000)
    invert.enqueue(x, y, 1024)
    assert not torch.cuda.current_stream().query()
    assert y.tolist() == [1] * 1024


def test_interrupt_is_heard_while_a_kernel_runs():
    script = """
import os, signal, threading, torch, gpulab
signal.signal(signal.SIGINT, signal.default_int_handler)
module = gpulab.compile('''
    __global__ void kernel(volatile float* x) { while (*x == 0) {} }
    void spin(float* x) { kernel<<<1, 1>>>(x); cudaDeviceSynchronize(); }''')
x = torch.zeros(1, device="cuda")
threading.Timer(1, os.kill, (os.getpid(), signal.SIGINT)).start()
for _ in range(2):
    try:
        module.spin(x)
    except (KeyboardInterrupt, gpulab.KernelError) as error:
        print(error, flush=True)
os._exit(0)
"""
    run = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=False, timeout=120
    )
    first, second = run.stdout.splitlines()
    assert first.startswith("spin is still running on the GPU. Only a restart"), run.stderr
    assert second.startswith("spin was interrupted")
