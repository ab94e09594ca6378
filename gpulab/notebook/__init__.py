"""What the lessons use beside `gpulab`'s own names: pictures, sentences and the running table."""

from gpulab.course.ladder import ladder
from gpulab.course.tuned import tuned
from gpulab.measure.traffic import traffic
from gpulab.notebook.exercises import verdict
from gpulab.notebook.header import show_header
from gpulab.notebook.images.photo import load_photo, show_photo
from gpulab.notebook.images.predictions import show_maps, show_predictions
from gpulab.notebook.images.samples import show_images
from gpulab.notebook.plots.curves import draw_curves
from gpulab.notebook.plots.grids import Grid, draw_grids
from gpulab.notebook.plots.journeys import draw_journey, journeys
from gpulab.notebook.plots.latency import draw_latency
from gpulab.notebook.plots.networks import compare_network
from gpulab.notebook.plots.occupancy import draw_occupancy
from gpulab.notebook.plots.timeline import draw_timeline
from gpulab.notebook.profiles import compare_profiles, profiles_and_estimates, show_profile
from gpulab.notebook.progress_table import progress
from gpulab.notebook.sentences import exercise, versus
from gpulab.notebook.traces.footprint import draw_footprint
from gpulab.notebook.traces.lanes import draw_lanes
from gpulab.notebook.traces.race import draw_race

__all__ = [
    "Grid",
    "compare_network",
    "compare_profiles",
    "draw_curves",
    "draw_footprint",
    "draw_grids",
    "draw_journey",
    "draw_lanes",
    "draw_latency",
    "draw_occupancy",
    "draw_race",
    "draw_timeline",
    "exercise",
    "journeys",
    "ladder",
    "load_photo",
    "profiles_and_estimates",
    "progress",
    "show_header",
    "show_images",
    "show_maps",
    "show_photo",
    "show_predictions",
    "show_profile",
    "traffic",
    "tuned",
    "verdict",
    "versus",
]
