"""Reads what the runtime traced, and makes findings and counters of it."""
