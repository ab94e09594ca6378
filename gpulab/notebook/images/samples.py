"""Shows real images going through a kernel."""

from __future__ import annotations

import math
from typing import Any

import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gpulab.checking import candidates, harness
from gpulab.checking.running import run_once
from gpulab.notebook.picture import DPI, WIDTH_INCHES, Picture
from gpulab.problems.convolution import Conv
from gpulab.problems.fashion import CLASSES, fashion_labels
from gpulab.problems.images import ImageProblem
from gpulab.runtime.module import default_device, name_of

_COLUMNS = 8
_MOST_MAPS = 3
NOT_A_NUMBER = (0.84, 0.37, 0.0)


def show_images(kernel: harness.Kernel, problem: ImageProblem, **settings: Any) -> Picture:
    """Runs a kernel on a few Fashion-MNIST images, and draws them above its outputs.

    Outputs that the kernel never wrote, or that are NaN, are drawn in red.
    """
    require_images(problem)
    candidates.require_known_settings([kernel], problem, settings)
    is_conv = isinstance(problem, Conv)
    channels = problem.shape[1]
    batch = _COLUMNS if is_conv else math.ceil(_COLUMNS / channels)
    few = problem.but(batch=batch, values="fashion")
    inputs = few.inputs(default_device(kernel))
    y = run_once(kernel, few, inputs, settings)["y"]

    if is_conv:
        input_label = "input" if channels == 1 else f"channel 0 of {channels}"
        rows = {input_label: inputs["x"][:, 0]}
        for index in range(min(_MOST_MAPS, y.shape[1])):
            rows[f"map {index}"] = y[:, index]
    else:  # Every plane is a garment of its own.
        rows = {"input": inputs["x"].flatten(0, 1), "output": y.flatten(0, 1)}

    figure = Figure(figsize=(WIDTH_INCHES, 1.15 * len(rows) + 0.65), dpi=DPI)
    figure.suptitle(f"{name_of(kernel)}: {few._describe_operation()}", x=0.06, ha="left", size=11)
    top = 1 - 0.6 / figure.get_figheight()
    spacing = {
        "left": 0.06,
        "right": 0.99,
        "top": top,
        "bottom": 0.02,
        "wspace": 0.05,
        "hspace": 0.05,
    }
    table = figure.subplots(len(rows), _COLUMNS, gridspec_kw=spacing)
    for index, (row, (label, planes)) in enumerate(zip(table, rows.items(), strict=True)):
        for axes, plane in zip(row, planes, strict=False):
            show_plane(axes, plane, signed=is_conv and index > 0)
        row[0].set_ylabel(f"{label}\n{planes.shape[1]}×{planes.shape[2]}", fontsize=9)
    for axes, label in zip(table[0], fashion_labels(_COLUMNS).tolist(), strict=True):
        axes.set_title(CLASSES[label], fontsize=9, pad=3)
    return Picture.of(figure, f"Fashion-MNIST images before and after {name_of(kernel)}")


def require_images(problem: object) -> None:
    harness.require_problem(problem)
    if not isinstance(problem, ImageProblem):
        raise TypeError(f"only a ready-made problem is about images, and {problem} is none")


def show_plane(axes: Axes, plane: torch.Tensor, *, signed: bool) -> None:
    """Draws a plane in grey, or if `signed` in a colour for each sign. NaN is red."""
    values = plane.float().cpu()
    largest = max(float(values.nan_to_num(0, 0, 0).abs().max()), 1e-6)
    image = axes.imshow(
        values.numpy(),
        cmap="PuOr" if signed else "gray",
        vmin=-largest if signed else 0,
        vmax=largest,
        interpolation="nearest",
    )
    image.set_cmap(image.get_cmap().with_extremes(bad=NOT_A_NUMBER))
    axes.set(xticks=[], yticks=[])
