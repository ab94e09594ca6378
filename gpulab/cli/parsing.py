"""What the commands share in declaring their arguments."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from typing import TypeAlias

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"
Run = Callable[[argparse.Namespace], int]


def add_command(
    commands: Commands, name: str, summary: str, run: Run | None = None
) -> argparse.ArgumentParser:
    """Adds a command and returns its parser. One that only groups others has no `run`."""
    parser = commands.add_parser(name, help=summary, description=summary)
    parser.set_defaults(run=run)
    return parser


def add_assignment_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "assignment", help="an assignment's name, or a notebook or TOML file with a rubric"
    )


def positive_integer(text: str) -> int:
    if not text.isdigit() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of at least 1")
    return int(text)
