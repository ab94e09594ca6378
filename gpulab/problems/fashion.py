"""Fashion-MNIST's test set, by Zalando Research (see data/fashion-mnist)."""

from __future__ import annotations

import functools
import gzip
from pathlib import Path

import torch
import torch.nn.functional as F

from gpulab.folders import data_path

CLASSES = (
    *("T-shirt", "trousers", "pullover", "dress", "coat"),
    *("sandal", "shirt", "sneaker", "bag", "ankle boot"),
)
_SIDE = 28


def fashion_images(
    count: int, size: int | tuple[int, int] = _SIDE, device: torch.device | str = "cpu"
) -> torch.Tensor:
    """The first test images, as float32 from 0 to 1 of shape (count, 1, *size).

    There are 10,000; a larger count goes round again.
    """
    pixels, _ = read_set(data_path("fashion-mnist"), "t10k")
    return enlarged(pixels[torch.arange(count) % len(pixels)].to(device), size)


def fashion_labels(count: int, device: torch.device | str = "cpu") -> torch.Tensor:
    """The class of each of those images, as an index into CLASSES."""
    _, labels = read_set(data_path("fashion-mnist"), "t10k")
    return labels[torch.arange(count) % len(labels)].to(device)


def enlarged(pixels: torch.Tensor, size: int | tuple[int, int]) -> torch.Tensor:
    return F.interpolate(pixels / 255, size=size, mode="bilinear")


@functools.cache
def read_set(folder: Path, name: str) -> tuple[torch.Tensor, torch.Tensor]:
    """Images as bytes, and their labels. `name` is "t10k" or "train"."""
    pixels = _read_idx(folder / f"{name}-images-idx3-ubyte.gz", header_bytes=16)
    labels = _read_idx(folder / f"{name}-labels-idx1-ubyte.gz", header_bytes=8)
    return pixels.view(-1, 1, _SIDE, _SIDE), labels.long()


def _read_idx(path: Path, header_bytes: int) -> torch.Tensor:
    content = bytearray(gzip.decompress(path.read_bytes()))
    return torch.frombuffer(content, dtype=torch.uint8, offset=header_bytes)
