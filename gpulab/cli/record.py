"""`gpulab record`: brings the recordings of this machine's GPU up to date."""

from __future__ import annotations

import argparse
from pathlib import Path

from gpulab.cli.parsing import Commands, add_command
from gpulab.cli.requirements import require_gpu


def add_to(commands: Commands) -> None:
    summary = "measure on this GPU whatever the recordings lack; a stopped run resumes"
    parser = add_command(commands, "record", summary, run)
    parser.add_argument(
        "--list", action="store_true", help="only list what is stale (needs no GPU)"
    )
    parser.add_argument("--all", action="store_true", help="measure current problems again too")
    parser.add_argument("--folder", type=Path, help="in place of the course's data/measurements")


def run(options: argparse.Namespace) -> int:
    from gpulab.course import record
    from gpulab.measure import recordings

    root = options.folder or recordings.roots()[0]
    if options.list:
        stale = record.list_stale(root)
        print("\n".join(stale) or "Every recording is current.")
        return 1 if stale else 0
    require_gpu("recording")
    folder, count = record.record(root, everything=options.all)
    print(f"Measured {count} problems. The recordings in {folder} are current.")
    return 0
