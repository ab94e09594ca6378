"""The checks behind the lessons' exercises."""

from gpulab.notebook.exercises.verdicts import verdict

__all__ = ["verdict"]
