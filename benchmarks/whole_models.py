"""Times torchvision's models before and after `ops.convert`. Needs a GPU and torchvision.

python benchmarks/whole_models.py resnet50 mobilenet_v2

The weights are random. The cache starts empty, so the first model's first pass is a cold one.
"""

from __future__ import annotations

import argparse
import copy
import importlib
import os
import tempfile
import time
from typing import Any

import torch
from tabulate import tabulate
from torch import Tensor, nn

from gpulab import ops
from gpulab.course.survey.measuring import SETTLING_SECONDS
from gpulab.measure.peers import tuned_cudnn
from gpulab.measure.timing import time_in_graph

MODELS = ("resnet50", "resnet18", "mobilenet_v2", "convnext_tiny")


def settled_model(name: str, images: Tensor) -> nn.Module:
    """A model whose batch norms have seen the images, so that its values stay near 1."""
    model: nn.Module = importlib.import_module("torchvision.models").get_model(name)
    model.to(images.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    for module in model.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.momentum = 1
    model(images)
    return model.eval()


def measure(name: str, batch: int) -> list[Any]:
    images = torch.randn(batch, 3, 224, 224, device="cuda")
    images = images.contiguous(memory_format=torch.channels_last)
    with torch.backends.cudnn.flags(enabled=False):  # Or float32 would be rounded to TF32.
        original = settled_model(name, images[:16])
        expected = original(images[:16])
    original, images = original.half(), images.half()
    converted = ops.convert(copy.deepcopy(original), verbose=False)

    start = time.perf_counter()
    converted(images)
    torch.cuda.synchronize()
    first_pass = time.perf_counter() - start

    def error_of(model: nn.Module) -> float:
        return float((model(images)[:16] - expected).norm() / expected.norm())

    def time_of(model: nn.Module) -> float:
        return time_in_graph([lambda: model(images)], SETTLING_SECONDS).median

    before, after = time_of(original), time_of(converted)
    return [name, before, after, before / after, *map(error_of, (original, converted)), first_pass]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=MODELS)
    parser.add_argument("--batch", type=int, default=128)
    options = parser.parse_args()
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as cache, tuned_cudnn(), torch.no_grad():
        os.environ["GPULAB_CACHE"] = cache
        rows = [measure(name, options.batch) for name in options.models]
    print(f"{torch.cuda.get_device_name()}, {os.cpu_count()} cores, batch {options.batch}")
    header = [
        *("model", "PyTorch (µs)", "converted (µs)", "ratio"),
        *("PyTorch's error", "our error", "first pass (s)"),
    ]
    print(tabulate(rows, header, floatfmt=("", ",.0f", ",.0f", ".2f", ".1e", ".1e", ".1f")))


if __name__ == "__main__":
    main()
