"""Trains the last lesson's network on Fashion-MNIST's training set, and saves its weights."""

from __future__ import annotations

import argparse
import math
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from tqdm.auto import tqdm

from gpulab.course import network
from gpulab.folders import DATA
from gpulab.problems import fashion

SEED, EPOCHS, BATCH, PEAK_RATE = 0, 5, 100, 5e-3


def train(pixels: torch.Tensor, labels: torch.Tensor) -> dict[str, torch.Tensor]:
    weights = {
        name: (torch.randn(shape) * math.sqrt(2 / math.prod(shape[1:]))).requires_grad_()
        for name, shape in network.SHAPES.items()
    }
    batches = [each for _ in range(EPOCHS) for each in torch.randperm(len(labels)).split(BATCH)]
    optimiser = torch.optim.AdamW(weights.values(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, PEAK_RATE, total_steps=len(batches))
    for batch in tqdm(batches, "training", mininterval=5):
        images = fashion.enlarged(pixels[batch], network.IMAGE_SIDE)
        optimiser.zero_grad()
        F.cross_entropy(network.pytorch_scores(images, weights), labels[batch]).backward()
        optimiser.step()
        schedule.step()
    return {name: each.detach() for name, each in weights.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="with train-images-idx3-ubyte.gz and its labels")
    torch.manual_seed(SEED)
    torch.set_num_threads(1)  # More threads would add in another order on another machine.
    weights = train(*fashion.read_set(parser.parse_args().folder, "train"))
    arrays = {name: each.numpy() for name, each in weights.items()}
    np.savez_compressed(DATA / network.WEIGHTS_FILE, allow_pickle=False, **arrays)

    images = fashion.fashion_images(10_000, network.IMAGE_SIDE)
    scores = torch.cat([network.pytorch_scores(each, weights) for each in images.split(BATCH)])
    right = scores.argmax(1) == fashion.fashion_labels(len(images))
    print(f"Test accuracy: {right.float().mean():.2%}")


if __name__ == "__main__":
    main()
