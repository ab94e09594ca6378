"""The course's kernels, the workloads and sweeps that they are measured on, and its network."""
