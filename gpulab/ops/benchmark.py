"""`gpulab bench`: the operators beside eager PyTorch, `torch.compile` and the floor."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import json
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from tqdm import tqdm

from gpulab import ops
from gpulab.errors import UnsupportedInput
from gpulab.lessons import Conv
from gpulab.lessons.problem import Inputs, Problem
from gpulab.measure import live, memory, timing
from gpulab.measure.comparison import compare
from gpulab.measure.machine import Machine, this_machine
from gpulab.measure.tables import Table, Tabular, figure, percent
from gpulab.ops.workloads import HEADLINE, Workload

FORMAT = 1
_MODES = ("default", "max-autotune-no-cudagraphs")
# Shares of the floor are set for an H100. An H200 has 1.4 times its bandwidth and the same cores.
_H200_ALLOWANCE = 0.15


@dataclass(frozen=True)
class Row:
    """Times are microseconds."""

    name: str
    problem: str
    ours: float
    spread: float
    eager: float
    compiled: float | None  # None where torch.compile does not work.
    floor: float
    correct: bool
    largest_difference: float
    target: str
    meets_target: bool


@dataclass(frozen=True, repr=False)
class Report(Tabular):
    machine: Machine
    rows: tuple[Row, ...]
    host_microseconds: dict[str, float]

    def as_json(self) -> str:
        return json.dumps({"format": FORMAT, **dataclasses.asdict(self)}, indent=1)

    def _table(self) -> Table:
        machine = self.machine
        overheads = (f"{name} {each:.1f}" for name, each in self.host_microseconds.items())
        return Table(
            title=f"Microseconds on {machine.gpu}, torch {machine.torch}, cuDNN {machine.cudnn}",
            header=(
                *("workload", "ours", "eager", "compiled", "floor", "of floor", "over eager"),
                *("over compiled", "correct", "target", "met"),
            ),
            rows=[
                [
                    *(row.name, *map(figure, (row.ours, row.eager, row.compiled, row.floor))),
                    percent(row.floor / row.ours),
                    *(figure(peer and peer / row.ours, "×") for peer in (row.eager, row.compiled)),
                    *(_yes(row.correct), row.target, _yes(row.meets_target)),
                ]
                for row in self.rows
            ],
            text_columns=frozenset({0}),
            notes=[f"Host time of a call (µs): {', '.join(overheads)}."],
        )


def run(workloads: Sequence[Workload]) -> Report:
    machine = this_machine()
    with torch.no_grad():
        rows = tuple(_measure(each, machine) for each in tqdm(workloads, "workloads", leave=False))
    return Report(machine, rows, _host_overheads())


def _measure(workload: Workload, machine: Machine) -> Row:
    problem = workload.problem
    return memory.with_a_batch_that_fits(
        problem.shape[0],
        lambda batch: memory.bytes_to_measure(problem.but(batch=batch)),
        lambda batch: _measure_at(batch, workload, machine),
    )


def _measure_at(batch: int, workload: Workload, machine: Machine) -> Row:
    problem = workload.problem.but(batch=batch)
    name = workload.name if problem == workload.problem else f"{workload.name}, batch {batch:,}"
    inputs = live.copies_of(problem.inputs("cuda"), problem.bytes)
    uses_tensor_cores = problem.operation == "conv2d"
    comparison = compare(
        problem, inputs[0], workload.ours(inputs[0]), tensor_cores=uses_tensor_cores
    )
    ours = timing.time_in_graph(live.calls_of(workload.ours, inputs))
    del inputs
    # The peers know nothing of `precision`, so two rows that differ in it share them.
    theirs = problem.but(precision=None) if isinstance(problem, Conv) else problem
    eager, compiled = _time_peers(theirs, _MODES if workload in HEADLINE else _MODES[:1])
    floor = 1e6 * problem.bytes / machine.bytes_per_second

    share = workload.of_floor - _H200_ALLOWANCE * ("H200" in machine.gpu)
    meets_target = (
        floor / ours.median >= share
        and min(eager, compiled or eager) / ours.median >= workload.over_peers
        and eager / ours.median >= workload.over_eager
    )
    if workload.of_floor:
        target = percent(share)
    else:
        target = (
            f"{workload.over_eager:g}× eager"
            if workload.over_eager
            else f"{workload.over_peers:g}×"
        )
    return Row(
        *(name, str(problem), ours.median, round(ours.spread, 3), eager, compiled),
        *(round(floor, 2), comparison.complaint is None, comparison.largest_difference),
        *(target, meets_target),
    )


@functools.cache
def _time_peers(problem: Problem, modes: Sequence[str]) -> tuple[float, float | None]:
    inputs: list[Inputs] = live.copies_of(problem.inputs("cuda"), problem.bytes)
    peers: list[live.Peer] = [problem.pytorch]
    for mode in modes:
        with contextlib.suppress(UnsupportedInput):
            peers.append(live.compiled(problem, inputs[0], mode))
    with live.tuned_cudnn():
        eager, *compiled = (
            timing.time_in_graph(live.calls_of(each, inputs)).median for each in peers
        )
    return eager, min(compiled, default=None)


def _host_overheads() -> dict[str, float]:
    x, weight = torch.randn(1, 4, 16, 16, device="cuda"), torch.randn(4, 4, 3, 3, device="cuda")
    bias = torch.randn(4, device="cuda")
    calls: dict[str, timing.Call] = {
        "max_pool2d": lambda: ops.max_pool2d(x, 3, 2, 1),
        "avg_pool2d": lambda: ops.avg_pool2d(x, 3, 2, 1),
        "conv2d": lambda: ops.conv2d(x, weight, bias, padding=1),
        "conv2d_relu_pool": lambda: ops.conv2d_relu_pool(x, weight, bias, pool=2),
    }
    for call in list(calls.values()) * 100:
        call()
    return {name: timing.time_calls([call], "host").median for name, call in calls.items()}


def _yes(holds: bool) -> str:
    return "yes" if holds else "NO"
