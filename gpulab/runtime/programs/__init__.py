"""Builds and runs whole programs, which have a `main`. Nothing here imports torch."""
