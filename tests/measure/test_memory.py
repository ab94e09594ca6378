"""A small GPU. One is made up here, and tests/test_small_gpu.py runs the lessons on a real one."""

import pytest
import torch

import gpulab
from gpulab.checking import candidates
from gpulab.course import journey_log
from gpulab.course.journey import Journey
from gpulab.lessons import rung, sweeps, workloads
from gpulab.measure import live, memory, peers, recordings, timing
from gpulab.measure.timing import Timing
from gpulab.measure.trials import Peer, Result, Run
from gpulab.notebook import draw_journey, journeys, ladder

GIB = 2**30


@pytest.fixture
def measured(no_gpu, monkeypatch):
    """The problems that a made-up GPU with 3.2 GiB was given."""
    problems = []
    machine = recordings.best_run(workloads.NEGATIVES, []).machine

    def measure(problem, trials):
        problems.append(problem)
        results = (Result(each.name, each.identity, Timing(9e3, 9e3, 9e3), True) for each in trials)
        return Run(machine, tuple(results))

    monkeypatch.setattr(live, "measure", measure)
    monkeypatch.setattr(candidates, "runs_on_gpu", lambda _: True)
    monkeypatch.setattr(journey_log, "runs_on_gpu", lambda _: True)
    monkeypatch.setattr(journey_log, "this_machine", lambda: machine)
    monkeypatch.setattr(
        journey_log, "time_journey", lambda route: Journey(route.identity, [("compute", 0, 1)], 0.9)
    )
    monkeypatch.setattr(timing, "l2_bytes", lambda: 2**22)
    monkeypatch.setattr(memory, "available_bytes", lambda: int(3.2 * GIB))
    return problems


@pytest.mark.parametrize(
    ("free", "cap", "expected"), [(3, 1.0, 4), (3, 0.25, 1), (0, 1.0, 1)], ids=str
)
def test_other_programs_the_cache_and_the_cap_all_count(monkeypatch, free, cap, expected):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda: (free * GIB, 8 * GIB))
    monkeypatch.setattr(torch.cuda, "get_per_process_memory_fraction", lambda: cap)
    monkeypatch.setattr(torch.cuda, "memory_reserved", lambda: 2 * GIB)
    monkeypatch.setattr(torch.cuda, "memory_allocated", lambda: GIB)
    assert memory.available_bytes() == expected * GIB


def test_a_board_names_the_batch_that_fits(measured):
    board = gpulab.bench(rung("flat"), workloads.KERNELBENCH_LARGE)
    assert measured == [board.problem] == [workloads.KERNELBENCH_LARGE.but(batch=4)]
    assert "a batch of 4 because 32 does not fit" in str(board)
    assert "fit" not in str(gpulab.bench(rung("flat"), workloads.KERNELBENCH_SMALL))
    assert "KernelBench large, batch 4 of 32" in str(ladder(1))


def test_one_batch_serves_a_whole_plot(measured):
    explorer = gpulab.explore(rung("flat"), workloads.KERNELBENCH_LARGE, size=[64, 512])
    assert [problem.shape for problem in measured] == [(4, 64, 64, 64), (4, 64, 512, 512)]
    assert "a batch of 4" in explorer.picture.description


def test_a_slider_offers_only_batches_that_fit(measured):
    explorer = gpulab.explore(rung("direct"), sweeps.BATCHES_LAYER_1)
    assert [value for _, value in explorer.sliders["batch"].options] == [100, 1000, 5000]
    assert explorer.board.problem.shape[0] == 5000


def test_all_journeys_of_a_table_have_one_batch(measured):
    table = str(journeys(["PyTorch", "fused"]))
    assert [line.split()[1] for line in table.splitlines()[3:5]] == ["5,000"] * 2
    assert "10,000 does not fit" in table
    assert "5,000 images" in draw_journey("fused").picture.description


def test_a_wrong_estimate_is_followed_by_a_smaller_try(measured):
    def work(limit):
        if limit.most > 3:
            raise torch.OutOfMemoryError
        return limit.most

    whole = memory.Limit("batch", 100, 100)
    assert memory.with_a_limit_that_fits(whole, lambda _: 0, work) == 3
    with pytest.raises(torch.OutOfMemoryError, match="Even a batch of 1"):
        memory.with_a_limit_that_fits(whole, lambda _: 0, lambda _: work(whole))


def test_any_failure_of_torch_compile_is_a_refusal(monkeypatch):
    def needs_a_compiler(_):
        raise OSError("Python.h: No such file\nand a long log")

    monkeypatch.setattr(peers, "_compiled", lambda *_: needs_a_compiler)
    with pytest.raises(ValueError, match=r"does not work here: OSError: Python.h: No such file$"):
        peers.call_for(Peer("default"), workloads.NEGATIVES, {})


def test_a_users_problem_shrinks_only_along_a_size_that_the_kernel_is_told(measured):
    sizes = {"rows": 2**16, "columns": 2**13}
    problem = gpulab.Problem("copy", lambda x: x, {"x": ("rows", "columns")}, sizes)
    kernel = gpulab.compile("void copy(const float* x, float* y, int columns) {}")
    board = gpulab.bench(kernel, problem)
    assert board.problem == problem.but(columns=256)
    assert "with columns = 256 because 8,192 does not fit" in board.origin
