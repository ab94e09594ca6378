"""Waiting for an asynchronous copy, and for the other blocks of a cooperative launch."""

from pathlib import Path

import pytest
import torch

import gpulab
from gpulab.runtime import emulated

pytestmark = pytest.mark.usefixtures("no_gpu")

LINES = (Path(__file__).parent / "programs" / "device_waits.cu").read_text().splitlines()
MISTAKES = {"no_wait": 1, "no_commit": 2, "later_group": 3, "no_barrier": 4}


def marked(*names):
    return {number for number, line in enumerate(LINES, 1) if line.rpartition("// ")[2] in names}


def test_a_copy_arrives_at_its_wait_with_zeros_after_its_source(program):
    x, y = torch.arange(1.0, 65), torch.zeros(32)
    report = gpulab.trace(program("device_waits").copy, x, y, 0)
    assert report.findings == []
    assert y.tolist() == [0, 0, *range(30, 0, -1)]
    assert report.counters["global_load_requests"] == 2
    assert report.counters["shared_store_requests"] == 0


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_read_before_the_copy_is_done_is_found(program, mistake):
    arguments = torch.ones(64), torch.zeros(32), MISTAKES[mistake]
    (finding,) = gpulab.trace(program("device_waits").copy, *arguments).findings
    assert finding.kind == ("race" if mistake == "no_barrier" else "missing-wait")
    assert {finding.line, finding.other_line} == marked("copy", "early_read")


def test_a_plain_call_that_reads_too_early_gets_no_right_value(program):
    y = torch.zeros(32)
    program("device_waits").copy(torch.ones(64), y, MISTAKES["later_group"])
    assert y.isnan().all()


def test_a_grid_barrier_orders_blocks_that_keep_their_shared_memory(program):
    start = torch.arange(120.0).view(3, 40)
    plain, traced = start.clone(), start.clone()
    program("device_waits").rotate(plain, 5, True, True)
    assert gpulab.trace(program("device_waits").rotate, traced, 5, True, True).findings == []
    assert plain.tolist() == traced.tolist() == start.roll(-5, 0).flip(1).tolist()


def test_a_missing_grid_barrier_is_a_race(program):
    (finding,) = gpulab.trace(
        program("device_waits").rotate, torch.rand(120), 2, False, True
    ).findings
    assert finding.kind == "race"
    assert {finding.line, finding.other_line} == marked("rotation")


def test_a_grid_barrier_needs_a_cooperative_launch_and_every_block(program):
    with pytest.raises(gpulab.KernelError, match="cudaLaunchCooperativeKernel"):
        program("device_waits").rotate(torch.zeros(120), 1, True, False)
    with pytest.raises(gpulab.KernelError, match="another block has returned"):
        program("device_waits").one_block_leaves()


def test_a_cooperative_grid_may_have_more_threads_than_a_process_has_mappings(program):
    y = torch.zeros(70 * 1024)
    program("device_waits").mirror(y, 70)
    assert y.tolist() == list(reversed(range(len(y))))


@pytest.mark.parametrize("is_cooperative", [False, True])
@pytest.mark.parametrize("is_atomic", [False, True])
def test_a_block_can_wait_for_a_later_one(program, is_atomic, is_cooperative):
    flags, values = torch.zeros(2, 4, dtype=torch.int32).unbind()
    report = gpulab.trace(program("device_waits").chain, flags, values, is_atomic, is_cooperative)
    assert report.findings == []
    assert values.tolist() == [4, 3, 2, 1]


def test_blocks_that_wait_for_ever_are_reported(program, monkeypatch):
    monkeypatch.setattr(emulated.machine().limits, "cpu_seconds", 0.1)
    with pytest.raises(gpulab.KernelError, match="in which no block has ended") as error:
        program("device_waits").deadlock(torch.zeros(1, dtype=torch.int32))
    assert {error.value.line} == marked("deadlock")
