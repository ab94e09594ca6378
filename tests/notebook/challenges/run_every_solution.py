"""Runs each challenge's solution on its cases, for compute-sanitizer to watch."""

import os

# Each tensor gets its own allocation, or the sanitizer could not see where one ends.
os.environ["PYTORCH_NO_CUDA_MEMORY_CACHING"] = "1"

from concurrent.futures import ThreadPoolExecutor

import gpulab
from gpulab.checking.harness import arguments_for, blank_outputs
from gpulab.checking.outputs import empty_outputs
from gpulab.course.challenges.catalog import challenges
from gpulab.problems.cases import cases_for


def solution_of(challenge):
    return getattr(gpulab.compile(challenge.solution, name="solution"), challenge.name)


with ThreadPoolExecutor(os.cpu_count()) as pool:
    solutions = list(pool.map(solution_of, challenges().values()))

for challenge, function in zip(challenges().values(), solutions, strict=True):
    device = gpulab.default_device(function)
    for case in cases_for(challenge.problem, set(challenge.parameters)):
        inputs = {name: tensor.to(device) for name, tensor in case.inputs().items()}
        outputs = empty_outputs(case, blank_outputs(function, case), device)
        function(**arguments_for(function, case, outputs | inputs, {}))
print(f"ran {len(solutions)} solutions on {gpulab.default_device()}")
