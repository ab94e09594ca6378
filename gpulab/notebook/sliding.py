"""A picture that is drawn again when one of its sliders moves."""

from __future__ import annotations

import abc
import contextlib
import gc
import html
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import ipywidgets

from gpulab.notebook.picture import Picture

WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"


class SlidingPicture(abc.ABC):
    """`sliders` holds the widgets by name, and `picture` is what they show now."""

    def __init__(self, sliders: Mapping[str, ipywidgets.ValueWidget]) -> None:
        self.sliders = dict(sliders)
        self._image = ipywidgets.Image(format="png", layout={"object_fit": "contain"})
        self._remarks = ipywidgets.HTML()
        controls = ipywidgets.HBox(list(sliders.values()), layout={"flex_flow": "row wrap"})
        self._widget = ipywidgets.VBox([controls, self._image, self._remarks])
        self._redraw()
        self._image.width, self._image.height = self.picture.size  # So the page does not jump.
        for name, slider in sliders.items():
            slider.description = name
            slider.continuous_update = False  # Draws when the mouse lets go, and not on the way.
            slider.style.description_width = "initial"
            slider.layout.width = "280px"
            slider.observe(self._on_move, "value")

    @abc.abstractmethod
    def _draw(self) -> tuple[Picture, Sequence[str]]:
        """The picture where the sliders stand, and remarks to put under it."""

    def _repr_mimebundle_(self, **_: object) -> dict[str, Any]:
        """Viewers that cannot show widgets, such as GitHub's, fall back on the picture."""
        # Written out, because Colab's ipywidgets 7 has no method that returns it.
        view = {"model_id": self._widget.model_id, "version_major": 2, "version_minor": 0}
        return {WIDGET_VIEW: view, "image/png": self.picture.png, "text/plain": str(self.picture)}

    def _position(self) -> dict[str, Any]:
        return {name: slider.value for name, slider in self.sliders.items()}

    def _redraw(self) -> None:
        self.picture, remarks = self._draw()
        self._image.value = self.picture.png
        self._remark(remarks)

    def _on_move(self, _change: object) -> None:
        try:
            with _collecting_later():
                self._redraw()
        except Exception as error:
            # JupyterLab sends a callback's exceptions to its log, where nobody looks.
            self._remark([f"The plot is out of date. {type(error).__name__}: {error}"])
            raise

    def _remark(self, lines: Sequence[str]) -> None:
        self._remarks.value = "<br>".join(map(html.escape, lines)) or "&nbsp;"


@contextlib.contextmanager
def _collecting_later() -> Iterator[None]:
    """With PyTorch loaded, a garbage collection can take longer than a drawing."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
