"""Times every kernel and tile that could run each layer of the networks, beside cuDNN.

python benchmarks/convolution_tiles.py ResNet-18 --batch 32 --to tiles.jsonl

It shows how far the planner's choice is from the best one. The file gets a line for each layer as
soon as that is timed. Needs a GPU. `--build-only` needs none, and shows that the kernels compile.
"""

from __future__ import annotations

import argparse
import contextlib
import functools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from gpulab.course.network_layers import NETWORKS, Layer
from gpulab.measure.peers import tuned_cudnn
from gpulab.measure.timing import copies_for_a_cold_cache, time_calls
from gpulab.ops.building import build_with_progress
from gpulab.ops.convolution import (
    depthwise_tiles,
    grouped_tiles,
    launches,
    mma_tiles,
    planner,
    wgmma_tiles,
)
from gpulab.ops.convolution.arguments import plain_options
from gpulab.ops.convolution.description import Convolution
from gpulab.ops.plan import HOPPER, Plan, Target
from gpulab.runtime.gpu import GpuLibrary

_LAST = torch.channels_last
_TOLERANCE = 0.02  # Of the largest output. It catches a wrong index, and the tests do the rest.


def tensors_of(layer: Layer, batch: int, dtype: torch.dtype, device: str) -> tuple[Tensor, Tensor]:
    problem = layer.problem(batch, dtype)
    x, weight = (
        torch.empty(shape, dtype=dtype, device=device, memory_format=_LAST).normal_()
        for shape in (problem.shape, problem.weight_shape)
    )
    return x, weight * weight[0].numel() ** -0.5


def describe(layer: Layer, batch: int, dtype: torch.dtype) -> Convolution:
    options = plain_options(layer.stride, layer.padding, 1, layer.groups, None)
    return launches.describe(*tensors_of(layer, batch, dtype, "meta"), None, options)


def plans_for(conv: Convolution, target: Target) -> Iterator[tuple[str, Plan]]:
    """Each plan with a name for its tile. The planner's own comes first."""
    yield "chosen", planner.choose(conv, target)
    if depthwise_tiles.can_run(conv, target):
        for depthwise in depthwise_tiles.candidates(conv, target):
            yield str(depthwise), depthwise_tiles.plan(conv, target, depthwise)
        return
    if grouped_tiles.can_run(conv, target):
        for grouped in grouped_tiles.candidates(conv, target):
            yield str(grouped), grouped_tiles.plan(conv, target, grouped)
        return
    if conv.channels <= 32 and (rolling := planner.rolling(conv, target)):
        yield "cheapest", rolling
    if wgmma_tiles.can_run(conv, target):
        for wide in wgmma_tiles.candidates(conv, target):
            yield str(wide), wgmma_tiles.plan(conv, target, wide)
    if conv.taps * conv.channels >= 4 and mma_tiles.can_run(conv, target):
        for tile in mma_tiles.candidates(conv, target):
            yield str(tile), mma_tiles.plan(conv, target, tile)


def time_layer(
    layer: Layer, batch: int, dtype: torch.dtype, plans: list[tuple[str, Plan]]
) -> dict[str, object]:
    copies = min(8, copies_for_a_cold_cache(layer.problem(batch, dtype).bytes))
    tensors = [tensors_of(layer, batch, dtype, "cuda") for _ in range(copies)]
    theirs = functools.partial(
        F.conv2d, stride=layer.stride, padding=layer.padding, groups=layer.groups
    )
    with tuned_cudnn():
        expected = theirs(*tensors[0])
        cudnn = time_calls([functools.partial(theirs, *pair) for pair in tensors], "graph")
    allowed = _TOLERANCE * expected.abs().max()

    rows = []
    for tile, plan in plans:
        call = launches.call_with(plan, *tensors[0], expected.shape)
        y = torch.full_like(expected, torch.nan)  # What an earlier plan wrote must not pass.
        call.launch(*tensors[0], None, y)
        correct = bool((y.sub_(expected).abs_().max() <= allowed).item())
        runs = [functools.partial(call.run, *pair, None) for pair in tensors]
        microseconds = time_calls(runs, "graph").median
        rows.append({"kernel": plan.strategy, "tile": tile, "us": microseconds, "correct": correct})
    return {"layer": layer, "batch": batch, "cudnn": cudnn.median, "plans": rows}


def summary(layer: Layer, timed: dict[str, Any]) -> str:
    chosen, *_ = plans = timed["plans"]
    best = min((plan for plan in plans if plan["correct"]), key=lambda p: p["us"], default=chosen)
    wrong = sum(not plan["correct"] for plan in plans)
    return (
        f"{layer}: cuDNN {timed['cudnn']:.1f}, chosen {chosen['us']:.1f}, best {best['us']:.1f} "
        f"({best['kernel']}, {best['tile']})" + (f", {wrong} WRONG" if wrong else "")
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("networks", nargs="+", choices=NETWORKS)
    parser.add_argument("--batch", type=int, default=128)
    parser.add_argument("--dtype", choices=("float16", "bfloat16", "float32"), default="float16")
    parser.add_argument("--kernels", nargs="+", help="only these, such as conv_wgmma")
    parser.add_argument("--to", type=Path, help="a file for all the times")
    parser.add_argument("--build-only", action="store_true")
    options = parser.parse_args()

    dtype, device = getattr(torch, options.dtype), torch.device("cuda", 0)
    target = HOPPER if options.build_only else Target.of(device)
    plans = {}
    for layer in dict.fromkeys(layer for name in options.networks for layer in NETWORKS[name]):
        found = plans_for(describe(layer, options.batch, dtype), target)
        wanted = [
            pair for pair in found if pair[1].strategy in (options.kernels or pair[1].strategy)
        ]
        if wanted:
            plans[layer] = wanted
    every_plan = [plan for pairs in plans.values() for _, plan in pairs]
    programs = {plan.program for plan in every_plan}
    print(
        f"{len(every_plan)} plans for {len(plans)} layers need {len(programs)} builds.", flush=True
    )
    if options.build_only:
        for program in programs:
            GpuLibrary(program, target.architecture)
        return

    build_with_progress(every_plan, device)
    with options.to.open("a") if options.to else contextlib.nullcontext() as file:
        for layer, pairs in plans.items():
            timed = time_layer(layer, options.batch, dtype, pairs)
            print(summary(layer, timed), flush=True)
            if file:
                print(json.dumps(timed), file=file, flush=True)


if __name__ == "__main__":
    main()
