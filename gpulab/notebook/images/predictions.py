"""Shows what a network makes of some images: its answers, and the maps on the way."""

from __future__ import annotations

import math
from collections.abc import Mapping

import torch
from matplotlib.figure import Figure

from gpulab.notebook.images.samples import show_plane
from gpulab.notebook.picture import COLOURS, DPI, WIDTH_INCHES, Picture
from gpulab.problems.fashion import CLASSES

_COLUMNS, _MOST_IMAGES = 8, 24


def show_predictions(images: torch.Tensor, scores: torch.Tensor, labels: torch.Tensor) -> Picture:
    """The first images, each with its likeliest class, and with the true one where that differs."""
    if scores.shape != (len(images), len(CLASSES)) or len(labels) != len(images):
        raise ValueError(
            f"each of the {len(images)} images needs {len(CLASSES)} scores and a label, "
            f"but there are {tuple(scores.shape)} scores and {len(labels)} labels"
        )
    count = min(len(images), _MOST_IMAGES)
    rows = math.ceil(count / _COLUMNS)
    figure = Figure(figsize=(WIDTH_INCHES, 1.55 * rows), dpi=DPI, layout="constrained")
    for index in range(count):
        axes = figure.add_subplot(rows, _COLUMNS, index + 1)
        show_plane(axes, images[index, 0], signed=False)
        chance, guess = scores[index].softmax(0).max(0)
        is_right = bool(guess == labels[index])
        verdict = "✓" if is_right else f"✗ it is: {CLASSES[labels[index]]}"
        title = f"{CLASSES[guess]} {chance:.0%}\n{verdict}"
        axes.set_title(title, size=9, pad=3, color="black" if is_right else COLOURS[5])
    return Picture.of(figure, f"the predictions for {count} images")


def show_maps(layers: Mapping[str, torch.Tensor], image: int = 0) -> Picture:
    """A row for each named tensor of shape (batch, maps, height, width), with one image's maps."""
    figure = Figure(figsize=(WIDTH_INCHES, 1.15 * len(layers)), dpi=DPI, layout="constrained")
    for row, (name, tensor) in enumerate(layers.items()):
        maps, height, width = tensor[image].shape
        for column, plane in enumerate(tensor[image, :_COLUMNS]):
            axes = figure.add_subplot(len(layers), _COLUMNS, row * _COLUMNS + column + 1)
            show_plane(axes, plane, signed=bool(tensor.min() < 0))
            if column == 0:
                axes.set_ylabel(f"{name}\n{maps}×{height}×{width}", size=9)
    return Picture.of(figure, f"the maps of image {image} after each layer")
