"""Draws who does what when."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from matplotlib.figure import Figure

from gpulab.notebook.picture import COLOURS, DPI, WIDTH_INCHES, Picture

Span = tuple[float, float, str]


def draw_timeline(title: str, lanes: Mapping[str, Sequence[Span]]) -> Picture:
    """One row for each lane, with a bar for each (start, end, label) in it."""
    figure = Figure(figsize=(WIDTH_INCHES, 0.5 * len(lanes) + 0.8), dpi=DPI, layout="constrained")
    axes = figure.subplots()
    for row, spans in enumerate(lanes.values()):
        colour = COLOURS[row % len(COLOURS)]
        for start, end, label in spans:
            axes.barh(row, end - start, 0.75, start, color=colour, alpha=0.55, edgecolor="white")
            axes.text((start + end) / 2, row, label, ha="center", va="center", fontsize=9)
    axes.set(yticks=range(len(lanes)), yticklabels=list(lanes), xticks=[], xlabel="time →")
    axes.set_title(title, loc="left", fontsize=10)
    axes.invert_yaxis()
    axes.spines[["top", "right", "left"]].set_visible(False)
    return Picture.of(figure, title)
