"""The problems that the course's kernels solve, and the kernels themselves."""

from gpulab.lessons.convolution import Conv
from gpulab.lessons.fashion import fashion_images, fashion_labels
from gpulab.lessons.invert import Invert
from gpulab.lessons.network import trained_weights
from gpulab.lessons.pooling import AvgPool, MaxPool
from gpulab.lessons.rungs import rung
from gpulab.lessons.sweep import Sweep

__all__ = [
    "AvgPool",
    "Conv",
    "Invert",
    "MaxPool",
    "Sweep",
    "fashion_images",
    "fashion_labels",
    "rung",
    "trained_weights",
]
