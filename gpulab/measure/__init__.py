"""Checks kernels against PyTorch, times them, and keeps the times as recordings."""
