"""The small network of the last lesson. scripts/train_network.py made its weights."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping

import numpy as np
import torch
import torch.nn.functional as F

from gpulab.folders import data_path

IMAGE_SIDE = 86
WEIGHTS_FILE = "network/weights.npz"
SHAPES = {
    "conv1": (4, 1, 7, 7),
    "conv2": (16, 4, 7, 7),
    "linear1": (32, 16 * 8 * 8),
    "linear2": (10, 32),
}
POOLS = {"conv1": 2, "conv2": 4}  # The window that follows each convolution.

Weights = Mapping[str, torch.Tensor]


def trained_weights(device: torch.device | str = "cpu") -> dict[str, torch.Tensor]:
    """The weights of `conv1`, `conv2`, `linear1` and `linear2`. No layer has a bias."""
    with np.load(data_path(WEIGHTS_FILE)) as arrays:
        return {name: torch.from_numpy(arrays[name]).to(device) for name in SHAPES}


def weights_digest() -> str:
    return hashlib.sha256(data_path(WEIGHTS_FILE).read_bytes()).hexdigest()


def pytorch_scores(images: torch.Tensor, weights: Weights) -> torch.Tensor:
    """A score for each of the ten classes, from images of shape (batch, 1, 86, 86)."""
    x = images
    for name, window in POOLS.items():
        x = F.max_pool2d(F.conv2d(x, weights[name]).relu(), window)
    return linear_layers(x, weights)


def linear_layers(x: torch.Tensor, weights: Weights) -> torch.Tensor:
    return F.linear(F.linear(x.flatten(1), weights["linear1"]).relu(), weights["linear2"])
