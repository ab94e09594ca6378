"""Tables and quantities, for a terminal and for a notebook."""

from __future__ import annotations

import abc
import html
import math
from collections.abc import Sequence
from dataclasses import dataclass

from tabulate import tabulate


class PlainText:
    """A result that shows its text, and not its fields, at a prompt or in a notebook."""

    def __repr__(self) -> str:
        return str(self)


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: frozenset[int]  # These align left; the others hold numbers.
    notes: Sequence[str] = ()
    bold_rows: frozenset[int] = frozenset()

    def text(self) -> str:
        sides = [self._side(column) for column in range(len(self.header))] if self.rows else None
        body = tabulate(self.rows, self.header, colalign=sides, disable_numparse=True)
        return "\n".join([self.title, body, *self.notes])

    def html(self) -> str:
        header = self._html_row(self.header, "th", bold=False)
        body = "".join(
            self._html_row(cells, "td", bold=index in self.bold_rows)
            for index, cells in enumerate(self.rows)
        )
        notes = "<br>".join(map(html.escape, self.notes))
        return without_formulas(
            f"<p><b>{html.escape(self.title)}</b></p>"
            f'<table style="margin-left:0"><thead>{header}</thead><tbody>{body}</tbody></table>'
            f"<p><small>{notes}</small></p>"
        )

    def _html_row(self, cells: Sequence[str], tag: str, *, bold: bool) -> str:
        elements = []
        for column, cell in enumerate(cells):
            content = html.escape(cell)
            if bold:
                content = f"<b>{content}</b>"
            elements.append(f'<{tag} style="text-align:{self._side(column)}">{content}</{tag}>')
        return f"<tr>{''.join(elements)}</tr>"

    def _side(self, column: int) -> str:
        return "left" if column in self.text_columns else "right"


class Tabular(PlainText, abc.ABC):
    """A result that shows itself as a table."""

    @abc.abstractmethod
    def _table(self) -> Table: ...

    def __str__(self) -> str:
        return self._table().text()

    def _repr_html_(self) -> str:
        return self._table().html()


def without_formulas(markup: str) -> str:
    """Keeps MathJax from reading dollar signs in a name or a source as a formula."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{markup}</div>'


def figure(value: float | None, unit: str = "") -> str:
    """Three significant digits or all the whole ones, and never an exponent."""
    if value is None:
        return ""
    decimals = 0
    if value > 0:
        rounded = float(f"{value:.3g}")  # 9.996 becomes 10.0, which has one decimal fewer.
        decimals = max(0, 2 - math.floor(math.log10(rounded)))
    return f"{value:,.{decimals}f}{unit}"


def percent(share: float | None) -> str:
    return "" if share is None else f"{share:.0%}"


def counted(count: float, noun: str) -> str:
    """A count with its noun: "1 launch", "2 launches" or "3 steps"."""
    if count == 1:
        return f"1 {noun}"
    ending = "es" if noun.endswith("ch") else "s"
    return f"{count:,.0f} {noun}{ending}"
