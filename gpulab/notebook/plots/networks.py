"""Draws each convolution of a real network beside cuDNN, and names those where cuDNN wins."""

from __future__ import annotations

import numpy as np
from matplotlib.figure import Figure

from gpulab.course.survey import recorded
from gpulab.course.survey.results import NetworkResult
from gpulab.measure.machine import origin_of
from gpulab.notebook.picture import COLOURS, DPI, WIDTH_INCHES, Picture
from gpulab.tables import counted, figure

_BAR = 0.38  # Of the distance between two layers.


def compare_network(name: str) -> Picture:
    """Shows `gpulab.ops` on a network such as "ResNet-50", at a batch of 128, in half.

    An H100 or H200 measures it. Any other machine shows the recorded H200.
    """
    survey = recorded.survey_of(name)
    (network,) = survey.networks
    origin = f"{origin_of(survey.machine, recorded=not recorded.is_live())}: {survey.setting}"
    print(f"{_in_words(network)}\n{origin}.")
    return _draw(network, origin)


def _in_words(network: NetworkResult) -> str:
    results = [result for result, _ in network.layers]
    lines = [str(result) for result in results if not result.correct]
    if network.ratio:
        lines.append(
            f"All convolutions of {network.name} take {figure(network.total('ours'))} µs, and "
            f"cuDNN's {figure(network.total('cudnn'))} µs: {figure(network.ratio, '×')} as fast."
        )
    losses = [result for result in results if result.ratio and result.ratio < 1]
    lines.append(f"cuDNN wins on {len(losses)} of {counted(len(results), 'distinct layer')}.")
    for result in sorted(losses, key=lambda result: result.ratio or 0):
        lines.append(f"  {result.layer}: {figure(result.ratio, '×')}, on {result.kernels[0]}")
    return "\n".join(lines)


def _draw(network: NetworkResult, origin: str) -> Picture:
    results = [result for result, _ in network.layers]
    places = np.arange(len(results))
    height = 1.2 + 0.23 * len(results)
    drawing = Figure(figsize=(WIDTH_INCHES, height), dpi=DPI, layout="constrained")
    axes = drawing.subplots()
    theirs = [result.cudnn or 0 for result in results]
    ours = [result.ours or 0 for result in results]
    axes.barh(places - _BAR / 2, theirs, _BAR, color="#999999", label="cuDNN")
    axes.barh(places + _BAR / 2, ours, _BAR, color=COLOURS[0], label="gpulab.ops")
    floors = [result.floor for result in results]
    axes.vlines(floors, places - _BAR, places + _BAR, color=COLOURS[1], linewidth=2, label="floor")
    for place, result in enumerate(results):
        end = max(theirs[place], ours[place])
        axes.text(end, place, f"  {figure(result.ratio, '×')}", size=8, va="center")
    labels = [
        f"{result.layer} ({count} times)" if count > 1 else str(result.layer)
        for result, count in network.layers
    ]
    axes.set_yticks(places, labels)
    axes.set(xlabel="µs for one layer (shorter is better)", ylim=(len(results) - 0.4, -0.6))
    axes.set_xmargin(0.08)
    axes.tick_params(labelsize=8)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, fontsize=9, loc="lower right")
    drawing.suptitle(f"{network.name}. {origin}", size=10)
    return Picture.of(drawing, f"the layers of {network.name} beside cuDNN")
