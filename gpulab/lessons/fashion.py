"""Fashion-MNIST's test set, by Zalando Research (see data/fashion-mnist)."""

from __future__ import annotations

import functools
import gzip

import torch
import torch.nn.functional as F

from gpulab.lessons.folders import DATA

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
    pixels = _read_idx("t10k-images-idx3-ubyte.gz", header_bytes=16).view(-1, 1, _SIDE, _SIDE)
    chosen = pixels[torch.arange(count) % len(pixels)].to(device) / 255
    return F.interpolate(chosen, size=size, mode="bilinear")


def fashion_labels(count: int) -> list[str]:
    numbers = _read_idx("t10k-labels-idx1-ubyte.gz", header_bytes=8)
    return [CLASSES[number] for number in numbers[:count].tolist()]


@functools.cache
def _read_idx(name: str, header_bytes: int) -> torch.Tensor:
    content = gzip.decompress((DATA / "fashion-mnist" / name).read_bytes())
    return torch.frombuffer(bytearray(content), dtype=torch.uint8, offset=header_bytes)
