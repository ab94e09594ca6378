"""Runs each rung on its awkward cases on the GPU, for compute-sanitizer to watch."""

import os

# Each tensor gets its own allocation, or the sanitizer could not see where one ends.
os.environ["PYTORCH_NO_CUDA_MEMORY_CACHING"] = "1"

import contextlib

import torch

from gpulab.checking.harness import arguments_for
from gpulab.course.record import plan
from gpulab.course.rungs import compile_rungs
from gpulab.errors import UnsupportedInput
from gpulab.problems.cases import cases_for
from gpulab.runtime.module import Function, name_of, parameters_of

calls = {}
for problem, trials in plan(compile_rungs()).items():
    for trial in trials:
        if isinstance(trial.subject, Function):
            for case in cases_for(problem, {each.name for each in parameters_of(trial.subject)}):
                calls.setdefault((trial.subject, case), trial.settings)

ran = set()
for (function, case), settings in calls.items():
    inputs = {name: tensor.cuda() for name, tensor in case.inputs().items()}
    output = torch.empty(case.output_shape, dtype=case.dtype, device="cuda")
    with contextlib.suppress(UnsupportedInput):
        function(**arguments_for(function, case, inputs | {"y": output}, settings))
        ran.add(name_of(function))
print(f"ran {len(ran)} rungs in {len(calls)} calls")
