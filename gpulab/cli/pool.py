"""`gpulab pool`: runs, verifies and times one pooling problem."""

from __future__ import annotations

import argparse

from gpulab.cli.parsing import Commands, add_command

_PAIRS = {"size": 71, "window": 3, "stride": 2, "dilation": 1}  # With their defaults.
_CHOICES = {  # The first of each is its default.
    "mode": ("max", "avg"),
    "dtype": ("float16", "bfloat16", "float32", "float64"),
    "layout": ("nhwc", "nchw"),
    "init": ("normal", "uniform", "integers", "ones"),
}


def add_to(commands: Commands) -> None:
    parser = add_command(commands, "pool", "run, verify and time one pooling problem", run)
    parser.formatter_class = argparse.ArgumentDefaultsHelpFormatter
    parser.add_argument("--batch", type=int, default=8, help="images")
    parser.add_argument("--channels", type=int, default=192, help="channels")
    for name, default in _PAIRS.items():
        meaning = "one number, or height and width"
        parser.add_argument(f"--{name}", type=int, nargs="+", default=[default], help=meaning)
    sides = ("LEFT", "RIGHT", "TOP", "BOTTOM")
    parser.add_argument("--pads", type=int, nargs=4, default=[0] * 4, metavar=sides, help="padding")
    for name, values in _CHOICES.items():
        parser.add_argument(
            f"--{name}", type=str.lower, choices=values, default=values[0], help=name
        )
    switch = argparse.BooleanOptionalAction
    parser.add_argument("--verify", action=switch, default=True, help="compare with PyTorch")
    parser.add_argument("--time", action=switch, default=True, help="time it, if there is a GPU")


def run(options: argparse.Namespace) -> int:
    from gpulab.checking.comparison import compare
    from gpulab.cli.pool_problem import describe_time, problem_from
    from gpulab.ops.pooling.launches import describe_launch
    from gpulab.runtime.module import default_device

    device = default_device()
    problem = problem_from(options, device)
    inputs = problem.inputs(device)
    x = inputs["x"]
    y = problem.with_ops(x)
    for name, tensor in (("input", x), ("output", y)):
        print(f"{name:8}lengths {list(tensor.shape)}, strides {list(tensor.stride())}")
    launch = describe_launch(
        x,
        problem.window,
        problem.stride,
        problem.pads,
        problem.dilation,
        average=problem.is_average,
    )
    print(f"launch  {launch}")

    if options.time:
        print(f"time    {describe_time(problem) if x.is_cuda else 'not taken: that needs a GPU'}")
    if not options.verify:
        return 0
    comparison = compare(problem, inputs, {"y": y})
    verdict = "FAILED" if comparison.complaint else "passed"
    print(f"verify  {verdict}: largest difference {comparison.largest_difference:.2g}")
    return 1 if comparison.complaint else 0
