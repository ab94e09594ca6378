"""Builds, checks and times each distinct layer of some networks."""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from gpulab.course.network_layers import NETWORKS, Layer
from gpulab.course.survey.results import LayerResult, NetworkResult, Setting, Survey
from gpulab.course.tuned import tuned
from gpulab.errors import CompileError
from gpulab.measure import live, peers, timing
from gpulab.measure.machine import Machine, this_machine
from gpulab.measure.progress import with_progress
from gpulab.ops.building import build_with_progress
from gpulab.ops.calls import collecting_plans
from gpulab.ops.plan import Plan
from gpulab.problems.convolution import Conv
from gpulab.problems.tensors import Tensors
from gpulab.runtime.module import default_device
from gpulab.runtime.source import digest

SETTLING_SECONDS = 0.15

_TF32_EPSILON = 2**-10


def select(names: Sequence[str]) -> list[str]:
    """The networks that have one of these in their name, or all if there is none."""

    def plain(name: str) -> str:
        return "".join(filter(str.isalnum, name.lower()))  # So that resnet50 is ResNet-50.

    chosen = set()
    for name in names:
        matching = [network for network in NETWORKS if plain(name) in plain(network)]
        if not matching:
            raise ValueError(
                f"no network has {name!r} in its name. There are: {', '.join(NETWORKS)}"
            )
        chosen.update(matching)
    return [network for network in NETWORKS if network in chosen or not names]


def run(networks: Sequence[str], setting: Setting, *, verbose: bool = True) -> Survey:
    """With `verbose`, it tells of each layer on stderr as soon as that is timed."""
    layers = dict.fromkeys(layer for network in networks for layer in NETWORKS[network])
    plans = {layer: plans_of(setting.problem(layer), default_device()) for layer in layers}
    with contextlib.suppress(CompileError):  # The layer that needs that kernel will report it.
        build_with_progress([plan for some in plans.values() for plan in some], default_device())

    machine = this_machine()
    results = {}
    for number, layer in enumerate(layers if verbose else with_progress(layers, "layers"), 1):
        results[layer] = _measure(layer, setting.problem(layer), plans[layer], machine)
        if verbose:
            print(f"{number}/{len(layers)} {results[layer]}", file=sys.stderr, flush=True)
    return Survey(
        machine, setting, tuple(NetworkResult.of(name, results, setting) for name in networks)
    )


def plans_of(problem: Conv, device: torch.device | str) -> list[Plan]:
    with collecting_plans() as plans, contextlib.suppress(torch.OutOfMemoryError):
        blanks = {
            name: torch.empty_like(blank, device=device)
            for name, blank in problem._blank_inputs().items()
        }
        tuned.run(problem, blanks)
    return plans


def code_of(plans: Sequence[Plan]) -> str:
    """Names what these plans launch, so that a saved time can be seen to be current."""
    return digest(
        [
            repr((plan.program.source.fingerprint, plan.constants, tuple(plan.grid)))
            for plan in plans
        ]
    )


def _measure(layer: Layer, problem: Conv, plans: Sequence[Plan], machine: Machine) -> LayerResult:
    """A layer that does not build, or does not fit, loses its own row and no other."""
    floor = _floor(layer, problem, machine)
    kernels = tuple(plan.strategy for plan in plans)
    solve = functools.partial(tuned.run, problem)
    try:
        inputs = live.rotating_inputs(problem)
        correct = is_correct(problem, inputs[0], solve(inputs[0]))
        ours = _time(solve, inputs)
        with peers.tuned_cudnn():
            cudnn = _time(problem.pytorch, inputs)
    except torch.OutOfMemoryError:
        return LayerResult(layer, floor, kernels, failure="out of memory; lower --batch")
    except CompileError as error:
        return LayerResult(layer, floor, kernels, failure=str(error))
    spread = round(ours.spread, 3)
    return LayerResult(
        layer, floor, kernels, ours.median, cudnn.median, spread, correct, code=code_of(plans)
    )


def _floor(layer: Layer, problem: Conv, machine: Machine) -> float:
    """The longer of the times that its bytes and its FLOPs take. TF32 has half the rate of half."""
    flops_per_second = machine.tensor_core_flops * 2 / problem.dtype.itemsize
    # A stride that is larger than the window skips some of x.
    skipped = max(1 - layer.window**2 / layer.stride**2, 0) * problem._blank_inputs()["x"].nbytes
    moving = (problem.bytes - skipped) / machine.bytes_per_second
    seconds = max(moving, problem.flops / flops_per_second)
    return float(f"{1e6 * seconds:.4g}")


def is_correct(problem: Conv, inputs: Tensors, y: Tensor) -> bool:
    """Whether the first, middle and last images agree with PyTorch in float64.

    The filters keep the outputs near 1, so two roundings of the largest bound the error.
    """
    if (y.shape, y.dtype) != (problem.output_shape, problem.dtype):
        return False
    last = problem.shape[0] - 1
    images = sorted({0, last // 2, last})
    exact = {"x": inputs["x"][images].double(), "weight": inputs["weight"].double()}
    expected = problem.pytorch(exact)
    epsilon = max(torch.finfo(problem.dtype).eps, _TF32_EPSILON)
    allowed = 2 * epsilon * expected.abs().max().clamp(min=1)
    return bool(((y[images].double() - expected).abs() <= allowed).all())


def _time(solve: Callable[[Tensors], object], inputs: Sequence[Tensors]) -> timing.Timing:
    calls = [
        functools.partial(live.run_and_keep, functools.partial(solve, tensors), [])
        for tensors in inputs
    ]
    return timing.time_in_graph(calls, SETTLING_SECONDS)
