"""The `gpulab` command."""

from gpulab.cli.commands import main

__all__ = ["main"]
