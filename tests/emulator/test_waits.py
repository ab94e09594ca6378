"""Waiting for an asynchronous copy, and for the other blocks of a cooperative launch."""

from pathlib import Path

import pytest
import torch

import gpulab

pytestmark = pytest.mark.usefixtures("no_gpu")

LINES = (Path(__file__).parent / "programs" / "waits.cu").read_text().splitlines()
MISTAKES = {"no_wait": 1, "no_commit": 2, "later_group": 3, "no_barrier": 4}


def marked(*names):
    return {number for number, line in enumerate(LINES, 1) if line.rpartition("// ")[2] in names}


def test_a_copy_arrives_at_its_wait_with_zeros_after_its_source(program):
    x, y = torch.arange(1.0, 65), torch.zeros(32)
    report = gpulab.trace(program("waits").copy, x, y, 0)
    assert report.findings == []
    assert y.tolist() == [0, 0, *range(30, 0, -1)]
    assert report.counters["global_load_requests"] == 2
    assert report.counters["shared_store_requests"] == 0


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_read_before_the_copy_is_done_is_found(program, mistake):
    arguments = torch.ones(64), torch.zeros(32), MISTAKES[mistake]
    (finding,) = gpulab.trace(program("waits").copy, *arguments).findings
    assert finding.kind == ("race" if mistake == "no_barrier" else "missing-wait")
    assert {finding.line, finding.other_line} == marked("copy", "early_read")


def test_a_plain_call_that_reads_too_early_gets_no_right_value(program):
    y = torch.zeros(32)
    program("waits").copy(torch.ones(64), y, MISTAKES["later_group"])
    assert y.isnan().all()


def test_a_grid_barrier_orders_blocks_that_keep_their_shared_memory(program):
    start = torch.arange(120.0).view(3, 40)
    plain, traced = start.clone(), start.clone()
    program("waits").rotate(plain, 5, True, True)
    assert gpulab.trace(program("waits").rotate, traced, 5, True, True).findings == []
    assert plain.tolist() == traced.tolist() == start.roll(-5, 0).flip(1).tolist()


def test_a_missing_grid_barrier_is_a_race(program):
    (finding,) = gpulab.trace(program("waits").rotate, torch.rand(120), 2, False, True).findings
    assert finding.kind == "race"
    assert {finding.line, finding.other_line} == marked("rotation")


def test_a_grid_barrier_needs_a_cooperative_launch_and_every_block(program):
    with pytest.raises(gpulab.KernelError, match="cudaLaunchCooperativeKernel"):
        program("waits").rotate(torch.zeros(120), 1, True, False)
    with pytest.raises(gpulab.KernelError, match="another block has returned"):
        program("waits").one_block_leaves()


@pytest.mark.parametrize("is_atomic", [False, True])
def test_a_block_can_wait_for_a_later_one(program, is_atomic):
    flags, values = torch.zeros(2, 4, dtype=torch.int32).unbind()
    assert gpulab.trace(program("waits").chain, flags, values, is_atomic, True).findings == []
    assert values.tolist() == [4, 3, 2, 1]
