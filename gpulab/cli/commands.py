"""The `gpulab` command. Imports come late, so that --help does not wait for torch."""

from __future__ import annotations

import argparse
import io
import shlex
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

Parser = argparse.ArgumentParser
Run = Callable[[argparse.Namespace], int]


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # Not every terminal has a ✓.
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
    _add_set_up_commands(commands)
    _add_measuring_commands(commands)
    _add_classroom_commands(commands)
    return parser


def _command(commands: Any, name: str, run: Run | None, summary: str, **style: Any) -> Parser:
    parser: Parser = commands.add_parser(name, help=summary, description=summary, **style)
    parser.set_defaults(run=run)
    return parser


def _add_set_up_commands(commands: Any) -> None:
    init = _command(commands, "init", _init, "write the course to a folder; your edits are kept")
    init.add_argument("folder", type=Path, metavar="DIR")
    init.add_argument("--instructor", action="store_true", help="make it an nbgrader course")
    init.add_argument("--sources", type=Path, help="for --instructor: a folder of assignments")
    _command(commands, "doctor", _doctor, "check this machine, and say how to mend what is wrong")


def _add_classroom_commands(commands: Any) -> None:
    assignment = "an assignment's name, or a notebook or TOML file with a rubric"
    grade = _command(commands, "grade", _classroom("grade"), "mark submissions, with feedback")
    grade.add_argument("assignment", help=assignment)
    grade.add_argument("files", nargs="+", type=Path, metavar="FILE", help=".cu file or notebook")
    grade.add_argument("--json", action="store_true", help="print Gradescope's results format")
    grade.add_argument("--time", action="store_true", help="also time full marks on this GPU")
    grade.add_argument("--jobs", type=_positive, help="how many to grade at once")

    roster = _command(commands, "roster", _classroom("roster"), "enrol a class from a CSV file")
    roster.add_argument("file", type=Path, metavar="FILE")

    export = _command(commands, "export", None, "write grades or an autograder for another system")
    systems = export.add_subparsers(title="systems", required=True)
    canvas = _command(systems, "canvas", _classroom("export_canvas"), "a gradebook CSV")
    canvas.add_argument("--to", type=Path, default=Path("canvas.csv"), help="default: canvas.csv")
    gradescope = _command(systems, "gradescope", _classroom("export_gradescope"), "an autograder")
    gradescope.add_argument("assignment", help=assignment)
    gradescope.add_argument("--to", type=Path, help="default: ASSIGNMENT-autograder.zip")


def _add_measuring_commands(commands: Any) -> None:
    summary = "measure on this GPU whatever the recordings lack; a stopped run resumes"
    record = _command(commands, "record", _record, summary)
    record.add_argument(
        "--list", action="store_true", help="only list what is stale (needs no GPU)"
    )
    record.add_argument("--all", action="store_true", help="measure current problems again too")
    record.add_argument("--folder", type=Path, help="in place of the course's data/measurements")

    summary = "time gpulab.ops beside eager PyTorch, torch.compile and the floor"
    bench = _command(commands, "bench", _bench, summary)
    bench.add_argument("names", nargs="*", help="only workloads with one of these in their name")
    bench.add_argument("--classes", action="store_true", help="other shapes of the same kinds")
    bench.add_argument("--json", action="store_true", help="print JSON in place of a table")

    summary = "run, verify and time one pooling problem"
    formatter = argparse.ArgumentDefaultsHelpFormatter
    _add_pool_options(_command(commands, "pool", _pool, summary, formatter_class=formatter))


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


def _positive(text: str) -> int:
    if not text.isdigit() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of at least 1")
    return int(text)


def _init(options: argparse.Namespace) -> int:
    from gpulab.cli import course_folder as course

    if options.sources and not options.instructor:
        raise ValueError("--sources goes with --instructor")
    sources = options.sources or course.sources_in_checkout()
    plan = course.instructor_files(sources) if options.instructor else course.learner_files()
    changes = course.write(plan, options.folder)
    print(f"Wrote {len(changes.written)} files to {options.folder}.")
    for name in changes.kept:
        print(f"Kept your {name}. For gpulab's, move it away and run this again.")
    if not options.instructor:
        print(f"Begin with: jupyter lab {shlex.quote(str(options.folder))}, notebooks/index.ipynb")
        return 0
    if not sources:
        print("An installed gpulab has no solutions or hidden tests: add them with --sources.")
    print("It needs `pip install nbgrader`. The next steps are in docs/teaching.md there.")
    return 0


def _doctor(_: argparse.Namespace) -> int:
    from gpulab.cli import doctor

    return doctor.run()


def _classroom(name: str) -> Run:
    def run(options: argparse.Namespace) -> int:
        from gpulab.classroom import commands

        if getattr(options, "time", False):
            _require_gpu("--time")
        return int(getattr(commands, name)(options))

    return run


def _require_gpu(purpose: str) -> None:
    from gpulab.runtime import gpu

    if reason := gpu.why_unusable():
        raise ValueError(f"{purpose} needs a GPU. {reason}")


def _bench(options: argparse.Namespace) -> int:
    from gpulab.course import operator_bench as benchmark
    from gpulab.course import operator_workloads as workloads

    chosen = workloads.select(options.names, classes=options.classes)
    _require_gpu("benchmarking")
    report = benchmark.run(chosen)
    print(report.as_json() if options.json else report)
    return 0 if all(row.correct for row in report.rows) else 1


def _pool(options: argparse.Namespace) -> int:
    from gpulab.cli import pool as pool_command

    return pool_command.run(options)


def _record(options: argparse.Namespace) -> int:
    from gpulab.course import record
    from gpulab.measure import recordings

    root = options.folder or recordings.roots()[0]
    if options.list:
        stale = record.list_stale(root)
        print("\n".join(stale) or "Every recording is current.")
        return 1 if stale else 0
    _require_gpu("recording")
    folder, count = record.record(root, everything=options.all)
    print(f"Measured {count} problems. The recordings in {folder} are current.")
    return 0
