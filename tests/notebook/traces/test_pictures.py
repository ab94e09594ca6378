import io

import numpy as np
import pytest
import torch
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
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


def traced(statement, arrays="ab", length=64):
    parameters = ", ".join(f"float* {name}" for name in arrays)
    module = gpulab.compile(f"""
        __global__ void kernel({parameters}) {{ const int i = threadIdx.x; {statement} }}
        void run({parameters}) {{ kernel<<<1, 32>>>({", ".join(arrays)}); }}""")
    return gpulab.trace(module.run, *(torch.zeros(length) for _ in arrays))


@pytest.mark.parametrize("buffer", [None, "a", "b"])
def test_a_request_to_two_buffers_is_drawn_with_both(buffer, monkeypatch):
    labels = []
    monkeypatch.setattr(Axes, "text", lambda _, x, y, text, **__: labels.append(text))
    drawing = draw_lanes(traced("float* mine = i < 16 ? a : b; mine[i] = 1;"), buffer=buffer)
    assert "32 lanes write 4 bytes each of a and b → 4 sectors" in drawing.picture.description
    assert [label for label in labels if "[" in label] == ["a[0]", "a[8]", "b[16]", "b[24]"]


@pytest.mark.parametrize("index", ["i + 37", "i - 5"])
def test_lanes_that_overrun_are_drawn_in_red(index):
    report = traced(f"a[{index}] = 1;")
    drawing = draw_lanes(report)
    assert "32 lanes write" in drawing.picture.description
    assert "5 out of bounds" in drawing.picture.description
    assert area(drawing, "#e06a3b") > 100
    assert area(draw_lanes(traced("a[i] = 1;")), "#e06a3b") == 0
    assert "out-of-bounds" in draw_footprint(report)._remarks.value


def test_a_footprint_has_a_fifth_array_and_names_what_it_leaves_out(monkeypatch):
    texts = []
    monkeypatch.setattr(Figure, "text", lambda _, x, y, text, **__: texts.append(text))
    for arrays, drawn in (("abcde", 5), ("abcdefghj", 8)):
        report = traced(" ".join(f"{name}[i] = 1;" for name in arrays), arrays)
        assert len(draw_footprint(report)._views) == drawn
    assert [text for text in texts if "Not drawn" in text] == [
        "Not drawn: j. Choose arrays with buffers=[...]."
    ]
