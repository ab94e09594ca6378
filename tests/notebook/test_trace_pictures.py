import io

import numpy as np
import pytest
import torch
from matplotlib.colors import to_rgb
from PIL import Image

import gpulab
from gpulab.lessons import Invert, MaxPool, rung, workloads
from gpulab.notebook import draw_footprint, draw_lanes, draw_race

pytestmark = pytest.mark.usefixtures("no_gpu")

POOL = MaxPool((1, 1, 32, 32), window=2, stride=2)


def area(drawing, colour):
    pixels = np.asarray(Image.open(io.BytesIO(drawing.picture.png)).convert("RGB"), float)
    below_the_key = pixels[85:]
    return (np.abs(below_the_key - 255 * np.array(to_rgb(colour))).max(axis=2) < 12).sum()


@pytest.mark.parametrize(("name", "price"), [("naive", "16 sectors, 25%"), ("flat", "4 sectors")])
def test_lanes_show_the_price_of_a_store(name, price):
    drawing = draw_lanes(gpulab.trace(rung(name), POOL), buffer="y")
    assert f"32 lanes write 4 bytes each of y → {price}" in drawing.picture.description


@pytest.mark.parametrize(("padded", "price"), [(False, "31 bank conflicts"), (True, " 0 bank")])
def test_lanes_show_bank_conflicts(program, padded, price):
    x, y = torch.zeros(2, 4096)
    report = gpulab.trace(program("patterns").transpose, x, y, 64, padded)
    line = next(n for n, each in report.counters_by_line.items() if each["shared_load_requests"])
    assert price in draw_lanes(report, buffer="tile", line=line).picture.description


def test_the_area_that_a_thread_reads_is_its_window():
    areas = []
    for window in (2, 4):
        report = gpulab.trace(rung("flat"), POOL.but(window=window, stride=window))
        areas.append(area(draw_footprint(report, buffers=["x"], step=window**2 - 1), "#004a78"))
    assert areas[0] > 0
    assert 3.5 < areas[1] / areas[0] < 6  # A dot covers one cell of each.


@pytest.mark.parametrize("draw", [draw_footprint, draw_lanes])
@pytest.mark.parametrize(
    ("name", "problem"),
    [
        ("invert", Invert((1, 1, 9, 31))),
        ("halo", workloads.HALF_OVERLAPPING.but(batch=1, size=30)),
        ("wide_loads", workloads.NHWC_MAX.but(batch=1, size=7)),
        ("wmma_staged", workloads.LAYER_2_HALF.but(batch=2, size=16)),
    ],
)
def test_every_slider_goes_to_its_end_at_a_steady_size(draw, name, problem):
    drawing = draw(gpulab.trace(rung(name), problem))
    for slider in drawing.sliders.values():
        before = drawing.picture
        slider.value = slider.max
        assert drawing.picture.size == before.size
        assert (drawing.picture.png != before.png) == (slider.max > 0)


def test_a_race_is_drawn_until_it_is_mended(program):
    function = program("races").missing_barrier
    racy, mended = (gpulab.trace(function, torch.zeros(64), each) for each in (False, True))
    assert f"meet on tile[{racy.findings[0].index}]" in draw_race(racy).picture.description
    assert draw_race(mended).picture.description == "no race"


@pytest.mark.parametrize(
    ("draw", "options", "words"),
    [
        (draw_lanes, {"buffer": "z"}, "only x, y"),
        (draw_lanes, {"line": 1}, "no such load or store"),
        (draw_lanes, {"launch": 1}, "has 1 launch"),
        (draw_footprint, {"block": 9}, "block must be from 0 to 0"),
        (draw_footprint, {"buffers": "xy"}, "must be a list"),
        (draw_footprint, {"buffers": []}, "must be a list"),
    ],
)
def test_bad_options_are_named(draw, options, words):
    with pytest.raises(ValueError, match=words):
        draw(gpulab.trace(rung("flat"), POOL), **options)
