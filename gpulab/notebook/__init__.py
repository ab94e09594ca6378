"""What the lessons use beside `gpulab`'s own names: pictures, sentences and the running table."""

from gpulab.measure.ladder import ladder
from gpulab.measure.traffic import traffic
from gpulab.notebook.exercises import verdict
from gpulab.notebook.footprint import draw_footprint
from gpulab.notebook.grids import Grid, draw_grids
from gpulab.notebook.images import show_images
from gpulab.notebook.journeys import draw_journey, journeys
from gpulab.notebook.lanes import draw_lanes
from gpulab.notebook.photo import load_photo, show_photo
from gpulab.notebook.predictions import show_maps, show_predictions
from gpulab.notebook.race import draw_race
from gpulab.notebook.sentences import exercise, versus
from gpulab.notebook.timeline import draw_timeline
from gpulab.ops.entrants import tuned

__all__ = [
    "Grid",
    "draw_footprint",
    "draw_grids",
    "draw_journey",
    "draw_lanes",
    "draw_race",
    "draw_timeline",
    "exercise",
    "journeys",
    "ladder",
    "load_photo",
    "show_images",
    "show_maps",
    "show_photo",
    "show_predictions",
    "traffic",
    "tuned",
    "verdict",
    "versus",
]
