"""What a survey finds, its targets, and how it is shown. Times are microseconds."""

from __future__ import annotations

import dataclasses
import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch

from gpulab.course.network_layers import NETWORKS, Layer
from gpulab.measure.machine import Machine
from gpulab.problems.convolution import Conv
from gpulab.tables import PlainText, Table, figure, percent, yes_or_no

FORMAT = 1

# The networks that the kernels were tuned on, and their targets at that batch and in 16 bits.
_TUNED_TARGETS = {"ResNet-18": 1.1, "ResNet-50": 1.0, "MobileNetV2": 1.15, "ConvNeXt-T": 2.0}
_TUNED_BATCH = 128


class Setting(NamedTuple):
    batch: int = _TUNED_BATCH
    dtype: str = "float16"
    layout: str = "nhwc"

    def problem(self, layer: Layer) -> Conv:
        return layer.problem(self.batch, getattr(torch, self.dtype), self.layout == "nhwc")

    def __str__(self) -> str:
        return f"batch {self.batch:,}, {self.dtype}, {self.layout.upper()}"


class Targets(NamedTuple):
    """The least of cuDNN's time over ours: for the sum, and for any one layer."""

    network: float | None
    layer: float | None


def targets_for(network: str, setting: Setting) -> Targets:
    if setting.layout != "nhwc" or setting.dtype == "float32":
        return Targets(network=0.7, layer=None)
    if network in _TUNED_TARGETS and setting.batch == _TUNED_BATCH:
        return Targets(network=_TUNED_TARGETS[network], layer=0.7)
    return Targets(network=None, layer=0.4)


@dataclass(frozen=True)
class LayerResult:
    """A layer that could not run has no times, and says why in `failure`."""

    layer: Layer
    floor: float
    kernels: tuple[str, ...] = ()
    ours: float | None = None
    cudnn: float | None = None
    spread: float | None = None
    correct: bool = False
    failure: str = ""
    code: str = ""  # A digest of the kernels' sources, flags and grids.

    @property
    def ratio(self) -> float | None:
        return _ratio(self.cudnn, self.ours)

    def __str__(self) -> str:
        if self.failure:
            return f"{self.layer}: FAILED: {self.failure}"
        return (
            f"{self.layer}: {figure(self.ours)} µs, cuDNN {figure(self.cudnn)}, "
            f"floor {figure(self.floor)}, {figure(self.ratio, '×')}, {' + '.join(self.kernels)}"
            f"{'' if self.correct else ', WRONG'}"
        )


@dataclass(frozen=True)
class NetworkResult:
    """Sums over all layers, repeats included. There are no sums if a layer could not run."""

    name: str
    layers: tuple[tuple[LayerResult, int], ...]  # Each with how often the network has it.
    targets: Targets

    @classmethod
    def of(cls, name: str, results: Mapping[Layer, LayerResult], setting: Setting) -> NetworkResult:
        counts = Counter(NETWORKS[name])
        layers = tuple((results[layer], count) for layer, count in counts.items())
        return cls(name, layers, targets_for(name, setting))

    def total(self, field: str) -> float | None:
        """The sum of "ours", "cudnn" or "floor"."""
        if any(getattr(result, field) is None for result, _ in self.layers):
            return None
        return float(sum(getattr(result, field) * count for result, count in self.layers))

    @property
    def ratio(self) -> float | None:
        return _ratio(self.total("cudnn"), self.total("ours"))

    @property
    def worst(self) -> LayerResult:
        return min((result for result, _ in self.layers), key=lambda result: result.ratio or 0)

    @property
    def correct(self) -> bool:
        return all(result.correct for result, _ in self.layers)

    @property
    def meets_targets(self) -> bool:
        if not self.correct or self.ratio is None or self.worst.ratio is None:
            return False
        network, layer = self.targets
        return self.ratio >= (network or 0) and self.worst.ratio >= (layer or 0)


@dataclass(frozen=True, repr=False)
class Survey(PlainText):
    machine: Machine
    setting: Setting
    networks: tuple[NetworkResult, ...]

    @property
    def correct(self) -> bool:
        return all(network.correct for network in self.networks)

    def as_json(self) -> str:
        fields = {
            "format": FORMAT,
            "machine": dataclasses.asdict(self.machine),
            **self.setting._asdict(),
            "networks": [_network_fields(network) for network in self.networks],
        }
        return json.dumps(fields, indent=1)

    @classmethod
    def from_fields(cls, fields: Mapping[str, Any]) -> Survey:
        """Reads what `as_json` wrote. Raises ValueError."""
        try:
            setting = Setting(*(fields[name] for name in Setting._fields))
            networks = tuple(_network_from(network, setting) for network in fields["networks"])
            return cls(Machine(**fields["machine"]), setting, networks)
        except (KeyError, TypeError) as error:
            raise ValueError(f"a field is missing or wrong: {error}") from None

    def __str__(self) -> str:
        return "\n\n".join(table.text() for table in self._tables())

    def _repr_html_(self) -> str:
        return "".join(table.html() for table in self._tables())

    def _tables(self) -> list[Table]:
        machine = self.machine
        summary = Table(
            title=(
                f"Microseconds on {machine.gpu}, torch {machine.torch}, cuDNN {machine.cudnn}: "
                f"{self.setting}"
            ),
            header=(
                *("network", "floor", "cuDNN", "ours", "ratio", "target"),
                *("worst layer", "its ratio", "its target", "correct", "met"),
            ),
            rows=[_summary_cells(network) for network in self.networks],
            text_columns=frozenset({0, 6}),
            notes=["A ratio is cuDNN's time over ours. The targets are set for an H100 or H200."],
        )
        return [*map(_table_of_layers, self.networks), summary]


def _table_of_layers(network: NetworkResult) -> Table:
    return Table(
        title=network.name,
        header=(
            *("layer", "count", "kernels", "floor", "cuDNN", "ours"),
            *("of floor", "ratio", "correct"),
        ),
        rows=[
            [
                str(result.layer),
                str(count),
                " + ".join(result.kernels),
                *map(figure, (result.floor, result.cudnn, result.ours)),
                percent(_ratio(result.floor, result.ours)),
                figure(result.ratio, "×"),
                yes_or_no(result.correct),
            ]
            for result, count in network.layers
        ],
        text_columns=frozenset({0, 2}),
        notes=[str(result) for result, _ in network.layers if result.failure],
    )


def _summary_cells(network: NetworkResult) -> list[str]:
    return [
        network.name,
        *(figure(network.total(field)) for field in ("floor", "cudnn", "ours")),
        figure(network.ratio, "×"),
        figure(network.targets.network, "×"),
        str(network.worst.layer),
        figure(network.worst.ratio, "×"),
        figure(network.targets.layer, "×"),
        yes_or_no(network.correct),
        yes_or_no(network.meets_targets),
    ]


def _network_fields(network: NetworkResult) -> dict[str, object]:
    return {
        "name": network.name,
        **{field: network.total(field) for field in ("floor", "cudnn", "ours")},
        "ratio": network.ratio,
        "worst_layer": str(network.worst.layer),
        "worst_ratio": network.worst.ratio,
        "targets": network.targets._asdict(),
        "correct": network.correct,
        "meets_targets": network.meets_targets,
        "layers": [
            vars(result) | {"layer": result.layer._asdict(), "count": count, "ratio": result.ratio}
            for result, count in network.layers
        ],
    }


def _network_from(fields: Mapping[str, Any], setting: Setting) -> NetworkResult:
    layers = []
    for saved in fields["layers"]:
        values = {field.name: saved[field.name] for field in dataclasses.fields(LayerResult)}
        values |= {"layer": Layer(**saved["layer"]), "kernels": tuple(saved["kernels"])}
        layers.append((LayerResult(**values), saved["count"]))
    return NetworkResult(fields["name"], tuple(layers), targets_for(fields["name"], setting))


def _ratio(above: float | None, below: float | None) -> float | None:
    return None if above is None or below is None else above / below
