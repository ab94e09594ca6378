"""`gpulab doctor`: which back end this machine gets, what is wrong with it, and what to do."""

from __future__ import annotations

import argparse

from gpulab.cli.parsing import Commands, add_command


def add_to(commands: Commands) -> None:
    add_command(commands, "doctor", "check this machine, and say how to mend what is wrong", run)


def run(_: argparse.Namespace) -> int:
    """Returns 1 if the course cannot run here, or cannot use a GPU that is here."""
    from gpulab.cli.diagnoses import Sign, diagnose_machine
    from gpulab.runtime import gpu, nvcc

    nvcc.forget_trials()
    signs = {}
    for diagnosis in diagnose_machine():
        print(f"{diagnosis.sign} {diagnosis.topic:<13}{diagnosis.message}", flush=True)
        signs[diagnosis.topic] = diagnosis.sign

    if signs.get("emulator", Sign.PROBLEM) == Sign.PROBLEM:
        print("\nThe course cannot run until what is marked ✗ is mended.")
    elif reason := gpu.why_unusable():
        print(f"\nBack end: the emulator. {reason}")
    else:
        print("\nBack end: the GPU.")
    return 1 if Sign.PROBLEM in signs.values() else 0
