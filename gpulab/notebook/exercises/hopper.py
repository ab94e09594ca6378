"""The exercises of lesson 17."""

from __future__ import annotations

import itertools
import math

from gpulab.notebook.exercises.cuda_answers import require_output
from gpulab.notebook.exercises.exercise import Exercise, NotSolved
from gpulab.notebook.exercises.python_answers import Answer, Call
from gpulab.notebook.exercises.tensors import noise
from gpulab.runtime.module import Function
from gpulab.tables import counted

_TILE_COLUMNS = 128


def the_last_round(busy_share: Answer) -> None:
    for pixels, maps, tile_rows, multiprocessors in (
        (25_088, 256, 256, 132),
        (25_088, 256, 192, 132),
        (6272, 512, 128, 114),
        (49, 200, 128, 132),
    ):
        call = Call(
            busy_share,
            pixels=pixels,
            maps=maps,
            tile_rows=tile_rows,
            multiprocessors=multiprocessors,
        )
        tiles = math.ceil(pixels / tile_rows) * math.ceil(maps / _TILE_COLUMNS)
        rounds = math.ceil(tiles / multiprocessors)
        expected = tiles / (rounds * multiprocessors)
        if not math.isclose(call.number(), expected, rel_tol=1e-6):
            raise NotSolved(
                f"{call} gives {call.number():.4g}, and should give {expected:.4g}. There are "
                f"{counted(tiles, 'tile')}, and they take {counted(rounds, 'round')}."
            )


def two_missing_waits(column_sums: Function) -> None:
    for rows in (16, 70):
        x = noise(rows, 64).half()
        advice = "y should hold the sum of each column."
        report = require_output(column_sums, [x], [rows], x.float().sum(0), advice, 1e-4)
        if report.counters["global_load_requests"]:
            raise NotSolved(
                "The values are right, but the threads load x themselves. Leave that to the copy "
                "engine, and add the waits."
            )


def where_a_window_begins(window_of: Answer) -> None:
    for out_height, out_width, stride, padding in ((5, 7, 1, 1), (3, 4, 2, 3)):
        places = itertools.product(range(3), range(out_height), range(out_width))
        for pixel, (image, row, column) in enumerate(places):
            call = Call(
                window_of,
                pixel=pixel,
                out_height=out_height,
                out_width=out_width,
                stride=stride,
                padding=padding,
            )
            expected = (image, row * stride - padding, column * stride - padding)
            if call.integers(3) != expected:
                raise NotSolved(
                    f"{call} gives {call.integers(3)}, and should give {expected}. That pixel is "
                    f"in row {row} and column {column} of image {image}."
                )


EXERCISES = {
    "17.1": Exercise("busy_share", the_last_round),
    "17.2": Exercise("hasty", two_missing_waits, "column_sums(x, y, rows)"),
    "17.3": Exercise("window_of", where_a_window_begins),
}
