"""Tokens and declarations, for whoever reads CUDA text."""
