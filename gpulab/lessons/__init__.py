"""What the notebooks import: ready-made problems, and the course's kernels and data."""

from gpulab.course.network import trained_weights
from gpulab.course.rungs import rung
from gpulab.course.topics import attention, hopper, occupancy, products, reductions, shipping
from gpulab.measure.estimates.constants import constants_for
from gpulab.measure.sweep import Sweep
from gpulab.problems.convolution import Conv
from gpulab.problems.fashion import fashion_images, fashion_labels
from gpulab.problems.invert import Invert
from gpulab.problems.pooling import AvgPool, MaxPool

__all__ = [
    "AvgPool",
    "Conv",
    "Invert",
    "MaxPool",
    "Sweep",
    "attention",
    "constants_for",
    "fashion_images",
    "fashion_labels",
    "hopper",
    "occupancy",
    "products",
    "reductions",
    "rung",
    "shipping",
    "trained_weights",
]
