"""Runs each rung on its awkward cases on the GPU, for compute-sanitizer to watch.

Lessons' numbers as arguments choose their rungs alone.
"""

import os

# Each tensor gets its own allocation, or the sanitizer could not see where one ends.
os.environ["PYTORCH_NO_CUDA_MEMORY_CACHING"] = "1"

import contextlib
import sys

import torch

from gpulab.checking.harness import arguments_for, blank_outputs
from gpulab.checking.outputs import empty_outputs
from gpulab.course.record import plan
from gpulab.course.rungs import RUNGS, compile_rungs
from gpulab.errors import UnsupportedInput
from gpulab.problems.cases import cases_for
from gpulab.runtime.module import Function, default_device, name_of, parameters_of

lessons = set(map(int, sys.argv[1:]))
names = [name for name, rung in RUNGS.items() if rung.lesson in lessons or not lessons]
calls = {}
modules = compile_rungs(names)
runnable = {name: each for name, each in modules.items() if default_device(each).type == "cuda"}
for problem, trials in plan(runnable).items():
    for trial in trials:
        if isinstance(trial.subject, Function):
            for case in cases_for(problem, {each.name for each in parameters_of(trial.subject)}):
                calls.setdefault((trial.subject, case), trial.settings)

ran = set()
for (function, case), settings in calls.items():
    inputs = {name: tensor.cuda() for name, tensor in case.inputs().items()}
    outputs = empty_outputs(case, blank_outputs(function, case), torch.device("cuda"))
    with contextlib.suppress(UnsupportedInput):
        function(**arguments_for(function, case, outputs | inputs, settings))
        ran.add(name_of(function))
print(f"ran {len(ran)} rungs in {len(calls)} calls")
