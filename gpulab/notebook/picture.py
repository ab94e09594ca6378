"""A finished drawing, and the colours that all drawings share."""

from __future__ import annotations

import io
from dataclasses import dataclass
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text
from PIL import Image

from gpulab.tables import PlainText

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442")
DPI = 90
WIDTH_INCHES = 9.6


class Box(NamedTuple):
    """A part of a figure, in inches from its lower left corner."""

    left: float
    bottom: float
    width: float
    height: float


def add_axes(figure: Figure, box: Box) -> Axes:
    width, height = figure.get_size_inches()
    return figure.add_axes(
        (box.left / width, box.bottom / height, box.width / width, box.height / height)
    )


@dataclass(frozen=True, repr=False)
class Picture(PlainText):
    png: bytes
    description: str

    @property
    def size(self) -> tuple[int, int]:
        return Image.open(io.BytesIO(self.png)).size

    @classmethod
    def of(cls, figure: Figure, description: str) -> Picture:
        """Renders a figure that pyplot knows nothing of, so none is ever left open."""
        # A figure that is drawn again keeps its canvas, which remembers the sizes of its texts.
        canvas = figure.canvas
        if not isinstance(canvas, FigureCanvasAgg):
            canvas = FigureCanvasAgg(figure)
        for text in figure.findobj(Text):  # A name may hold dollar signs, and is no formula.
            text.set_parse_math(False)
        canvas.draw()
        pixels = Image.frombuffer("RGBA", canvas.get_width_height(), canvas.buffer_rgba())
        file = io.BytesIO()
        # A palette makes the file a third as large, and notebooks keep their pictures inside.
        pixels.convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE).save(file, "PNG")
        return cls(file.getvalue(), description)

    def __str__(self) -> str:
        return f"<picture: {self.description}>"

    def _repr_png_(self) -> bytes:
        return self.png
