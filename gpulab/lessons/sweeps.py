"""The sliders of the notebooks."""

from gpulab.course.sweeps import *  # noqa: F403
