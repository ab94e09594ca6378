"""The `gpulab` command. Imports come late, so that --help does not wait for torch."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    try:
        status: int = options.run(options)
    except (RuntimeError, ValueError, OSError) as error:
        print(f"gpulab: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return status


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="gpulab", description="A course in fast CUDA kernels.")
    commands = parser.add_subparsers(title="commands", required=True)

    summary = "measure on this GPU whatever the recordings lack; a stopped run resumes"
    record = commands.add_parser("record", help=summary, description=summary)
    record.add_argument(
        "--list", action="store_true", help="only list what is stale (needs no GPU)"
    )
    record.add_argument("--all", action="store_true", help="measure current problems again too")
    record.add_argument("--folder", type=Path, help="in place of the course's data/measurements")
    record.set_defaults(run=_record)

    summary = "time gpulab.ops beside eager PyTorch, torch.compile and the floor"
    bench = commands.add_parser("bench", help=summary, description=summary)
    bench.add_argument("names", nargs="*", help="only workloads with one of these in their name")
    bench.add_argument("--classes", action="store_true", help="other shapes of the same kinds")
    bench.add_argument("--json", action="store_true", help="print JSON in place of a table")
    bench.set_defaults(run=_bench)

    summary = "run, verify and time one pooling problem"
    formatter = argparse.ArgumentDefaultsHelpFormatter
    pool = commands.add_parser("pool", help=summary, description=summary, formatter_class=formatter)
    _add_pool_options(pool)
    pool.set_defaults(run=_pool)
    return parser


def _add_pool_options(pool: argparse.ArgumentParser) -> None:
    pool.add_argument("--batch", type=int, default=8, help="images")
    pool.add_argument("--channels", type=int, default=192, help="channels")
    for name, default in (("size", 71), ("window", 3), ("stride", 2), ("dilation", 1)):
        words = "one number, or height and width"
        pool.add_argument(f"--{name}", type=int, nargs="+", default=[default], help=words)
    sides = ("LEFT", "RIGHT", "TOP", "BOTTOM")
    pool.add_argument("--pads", type=int, nargs=4, default=[0] * 4, metavar=sides, help="padding")
    choices = {
        "mode": ("max", "avg"),
        "dtype": ("float16", "bfloat16", "float32", "float64"),
        "layout": ("nhwc", "nchw"),
        "init": ("normal", "uniform", "integers", "ones"),
    }
    for name, values in choices.items():
        pool.add_argument(f"--{name}", type=str.lower, choices=values, default=values[0], help=name)
    switch = argparse.BooleanOptionalAction
    pool.add_argument("--verify", action=switch, default=True, help="compare with PyTorch")
    pool.add_argument("--time", action=switch, default=True, help="time it, if there is a GPU")


def _require_gpu(purpose: str) -> None:
    from gpulab.runtime import gpu

    if reason := gpu.why_unusable():
        raise ValueError(f"{purpose} needs a GPU. {reason}")


def _bench(options: argparse.Namespace) -> int:
    from gpulab.ops import benchmark, workloads

    chosen = workloads.select(options.names, classes=options.classes)
    _require_gpu("benchmarking")
    report = benchmark.run(chosen)
    print(report.as_json() if options.json else report)
    return 0 if all(row.correct for row in report.rows) else 1


def _pool(options: argparse.Namespace) -> int:
    from gpulab.ops import pool_command

    return pool_command.run(options)


def _record(options: argparse.Namespace) -> int:
    from gpulab.measure import record, recordings

    root = options.folder or recordings.FOLDER
    if options.list:
        stale = record.list_stale(root)
        print("\n".join(stale) or "Every recording is current.")
        return 1 if stale else 0
    _require_gpu("recording")
    folder, count = record.record(root, everything=options.all)
    print(f"Measured {count} problems. The recordings in {folder} are current.")
    return 0
