"""The counters of each kernel of a program, as src/programs.cpp keeps them, in tables."""

from __future__ import annotations

import ctypes
import re
from collections.abc import Sequence
from typing import NamedTuple

from gpulab.emulator.tracing import counters
from gpulab.emulator.tracing.symbols import Symbols
from gpulab.emulator.tracing.tables import Site, frames_of
from gpulab.tables import Table, counted, percent


class CountedKernel(NamedTuple):
    signature: str
    launches: int
    sites: Sequence[Site]


class _Row(ctypes.Structure):
    _fields_ = (
        ("signature", ctypes.c_char_p),
        ("launches", ctypes.c_long),
        ("sites", ctypes.POINTER(Site)),
        ("site_count", ctypes.c_size_t),
    )


def counted_kernels() -> list[CountedKernel]:
    """The kernels that ran, in the order of their first launches. The trace must still be on."""
    read_row = ctypes.CDLL(None).gpulab_counted_kernel
    kernels: list[CountedKernel] = []
    row = _Row()
    while read_row(len(kernels), ctypes.byref(row)):
        sites = [Site.from_buffer_copy(site) for site in row.sites[: row.site_count]]
        kernels.append(CountedKernel(row.signature.decode(errors="replace"), row.launches, sites))
    return kernels


def table_of(kernel: CountedKernel, symbols: Symbols) -> str:
    symbols.load(address for site in kernel.sites for address in frames_of(site))
    totals, _ = counters.count(kernel.sites, symbols)
    rows = []
    for name, value in totals.items():
        group = re.match(r"(global|shared)_[a-z]+", name)
        if totals[f"{group[0]}_requests"] if group else value:
            rows.append((name, percent(value) if name.endswith("efficiency") else f"{value:,.0f}"))
    title = f"{kernel.signature.removeprefix('void ')}: {counted(kernel.launches, 'launch')}"
    return Table(title, ("Counter", "In all"), rows, frozenset({0})).text()
