"""Runs each rung on its awkward cases on the GPU, for compute-sanitizer to watch."""

import os

# Each tensor gets its own allocation, or the sanitizer could not see where one ends.
os.environ["PYTORCH_NO_CUDA_MEMORY_CACHING"] = "1"

import contextlib

import torch

from gpulab.errors import UnsupportedInput
from gpulab.lessons.rungs import compile_rungs
from gpulab.measure.harness import arguments_for
from gpulab.measure.record import plan
from gpulab.runtime.module import name_of, parameters_of

calls = {}
for problem, trials in plan(compile_rungs()).items():
    for trial in filter(lambda trial: trial.function, trials):
        for case in problem._awkward_cases({each.name for each in parameters_of(trial.function)}):
            calls.setdefault((trial.function, case), trial.settings)

ran = set()
for (function, case), settings in calls.items():
    inputs = {name: tensor.cuda() for name, tensor in case.inputs().items()}
    output = torch.empty(case.output_shape, dtype=case.dtype, device="cuda")
    with contextlib.suppress(UnsupportedInput):
        function(**arguments_for(function, case, inputs, output, settings))
        ran.add(name_of(function))
print(f"ran {len(ran)} rungs in {len(calls)} calls")
