"""`gpulab bench`: times the tuned operators on standard workloads."""

from __future__ import annotations

import argparse

from gpulab.cli.parsing import Commands, add_command
from gpulab.cli.requirements import require_gpu


def add_to(commands: Commands) -> None:
    summary = "time gpulab.ops beside eager PyTorch, torch.compile and the floor"
    parser = add_command(commands, "bench", summary, run)
    parser.add_argument("names", nargs="*", help="only workloads with one of these in their name")
    parser.add_argument("--classes", action="store_true", help="other shapes of the same kinds")
    parser.add_argument("--json", action="store_true", help="print JSON in place of a table")


def run(options: argparse.Namespace) -> int:
    from gpulab.course import operator_bench, operator_workloads

    workloads = operator_workloads.select(options.names, classes=options.classes)
    require_gpu("benchmarking")
    report = operator_bench.run(workloads)
    print(report.as_json() if options.json else report)
    return 0 if all(row.correct for row in report.rows) else 1
