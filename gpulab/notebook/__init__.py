"""What the lessons use beside `gpulab`'s own names: pictures, sentences and the running table."""

from gpulab.measure.ladder import ladder
from gpulab.notebook.grids import Grid, draw_grids
from gpulab.notebook.images import show_images
from gpulab.notebook.sentences import exercise, versus
from gpulab.notebook.timeline import draw_timeline

__all__ = ["Grid", "draw_grids", "draw_timeline", "exercise", "ladder", "show_images", "versus"]
