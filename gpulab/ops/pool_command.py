"""`gpulab pool`: one pooling problem from flags."""

from __future__ import annotations

import argparse
import math

import torch
import torch.nn.functional as F

from gpulab.measure import live, timing
from gpulab.measure.tables import figure
from gpulab.ops import arguments, pooling
from gpulab.runtime.module import default_device

_MOST_EMULATED_ELEMENTS = 1 << 27


def run(options: argparse.Namespace) -> int:
    x = _make_input(options)
    is_average = options.mode == "avg"
    if is_average and set(options.dilation) != {1}:
        raise ValueError("average pooling has no --dilation")
    geometry = (options.window, options.stride, options.pads)
    settings = pooling.max_options(*geometry, options.dilation, False)._replace(average=is_average)

    def pool(x: torch.Tensor) -> torch.Tensor:
        if is_average:
            return pooling.avg_pool2d(x, *geometry)
        pooled: torch.Tensor = pooling.max_pool2d(x, *geometry, options.dilation)
        return pooled

    y, call = pool(x), pooling.prepare(x, settings)
    place = torch.cuda.get_device_name() if x.is_cuda else "the emulator"
    for name, each in (("input", x), ("output", y)):
        print(f"{name:8}lengths {list(each.shape)}, strides {list(each.stride())}")
    print(
        f"launch  {call.plan.strategy} on {place}: {call.plan.blocks(call.items):,} blocks of "
        f"{call.plan['THREADS']} threads, {call.plan['SHARED_BYTES']:,} dynamic shared bytes"
    )

    if options.time and x.is_cuda:
        traffic = x.nbytes + y.nbytes
        calls = live.calls_of(lambda inputs: pool(inputs["x"]), live.copies_of({"x": x}, traffic))
        microseconds = timing.time_in_graph(calls).median
        flops = y.numel() * math.prod(settings.window)
        rates = (figure(each / microseconds / 1e3) for each in (flops, traffic))
        print("time    {} ms, {} GFLOP/s, {} GB/s".format(figure(microseconds / 1e3), *rates))
    elif options.time:
        print("time    not taken: that needs a GPU")

    if not options.verify:
        return 0
    difference = max(
        float((part.double() - _reference(source, settings)).abs().max())
        for source, part in zip(x.split(8), y.split(8), strict=True)
    )
    allowed = 4 * torch.finfo(x.dtype).eps * float(x.abs().max()) * is_average
    passed = difference <= allowed and not y.isnan().any()
    print(f"verify  {'passed' if passed else 'FAILED'}: largest difference {difference:.2g}")
    return 0 if passed else 1


def _make_input(options: argparse.Namespace) -> torch.Tensor:
    shape = (options.batch, options.channels, *arguments.pair("--size", options.size))
    if min(shape) < 1:
        raise ValueError(f"--batch, --channels and --size must be positive, not {shape}")
    device = default_device()
    if device.type == "cpu" and math.prod(shape) > _MOST_EMULATED_ELEMENTS:
        raise ValueError(
            f"without a GPU the input may have {_MOST_EMULATED_ELEMENTS:,} elements, not "
            f"{math.prod(shape):,}: lower --batch"
        )
    layout = torch.channels_last if options.layout == "nhwc" else torch.contiguous_format
    x = torch.empty(shape, dtype=getattr(torch, options.dtype), device=device, memory_format=layout)
    generator = torch.Generator(device).manual_seed(0)
    fills = {
        "normal": lambda: x.normal_(generator=generator),
        "uniform": lambda: x.uniform_(-1, 1, generator=generator),
        "integers": lambda: x.random_(-5, 6, generator=generator),
        "ones": lambda: x.fill_(1),
    }
    return fills[options.init]()


def _reference(x: torch.Tensor, settings: pooling.Options) -> torch.Tensor:
    window, stride, padding, dilation = map(list, settings[:4])
    if settings.average:
        return F.avg_pool2d(F.pad(x.double(), padding), window, stride)
    return F.max_pool2d(F.pad(x.double(), padding, value=-math.inf), window, stride, 0, dilation)
