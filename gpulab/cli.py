"""The `gpulab` command."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from gpulab.errors import SourceError


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    try:
        status: int = options.run(options)
    except (SourceError, ValueError, OSError) as error:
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
    return parser


def _record(options: argparse.Namespace) -> int:
    # Imported here so that --help does not wait for torch.
    from gpulab.measure import record, recordings
    from gpulab.runtime import gpu

    root = options.folder or recordings.FOLDER
    if options.list:
        stale = record.list_stale(root)
        print("\n".join(stale) or "Every recording is current.")
        return 1 if stale else 0
    if reason := gpu.why_unusable():
        raise ValueError(f"recording needs a GPU. {reason}")
    folder, count = record.record(root, everything=options.all)
    print(f"Measured {count} problems. The recordings in {folder} are current.")
    return 0
