"""The problems on which the course measures its kernels."""

from gpulab.course.workloads import *  # noqa: F403
