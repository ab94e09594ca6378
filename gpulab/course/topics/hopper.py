"""Lesson 17: Hopper's own instructions, from a matrix product to a convolution."""

import torch

from gpulab.course.topic import Rung, Topic
from gpulab.course.topics.products import LARGE_HALF
from gpulab.measure.sweep import Sweep
from gpulab.problems.convolution import Conv

# As a 1×1 convolution from 256 channels is: many tiles, and few steps for each.
SHALLOW = LARGE_HALF.but(rows=25_088, columns=1024, depth=256)
LAYER = Conv(
    (128, 256, 14, 14), maps=256, window=3, padding=1, dtype=torch.float16, channels_last=True
)

HEIGHTS = Sweep(LARGE_HALF, tile_rows=[128, 192, 256])
TILES = Sweep(LAYER, tile_rows=[128, 192, 256], batch=[128, 168])

_PRODUCTS = (LARGE_HALF, SHALLOW)

TOPIC = Topic(
    rungs=[
        Rung("hopper_wgmma", 17, _PRODUCTS),
        Rung("hopper_engine", 17, _PRODUCTS),
        Rung("hopper_producer", 17, _PRODUCTS),
        Rung("hopper_staying", 17, _PRODUCTS),
        Rung("hopper_outbox", 17, _PRODUCTS),
        Rung("hopper_tall", 17, _PRODUCTS),
        Rung("hopper_conv", 17, (LAYER,)),
    ],
    short_names={SHALLOW: "shallow, half", LAYER: "256 to 256, 3×3"},
    sweeps=[(HEIGHTS, ("hopper_tall",)), (TILES, ("hopper_conv",))],
)
