"""Compiles CUDA source for the GPU or the emulator, and calls it from Python."""
