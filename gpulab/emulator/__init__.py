"""Runs CUDA source on the CPU: the rewriter, the stand-in headers and the C++ runtime."""
