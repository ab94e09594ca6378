"""Plots of times, and diagrams."""
