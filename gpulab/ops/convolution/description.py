"""A convolution as the planners and kernels see it."""

from __future__ import annotations

from dataclasses import dataclass

import torch

from gpulab.ops.arguments import Axis, axis_constants
from gpulab.ops.plan import Plan, Target


@dataclass(frozen=True)
class Convolution:
    """All that a convolution kernel is specialised for. Channels and maps are one group's."""

    rows: Axis
    columns: Axis
    channels: int
    maps: int
    groups: int
    weight_strides: tuple[int, ...]
    dtype: torch.dtype
    tf32: bool
    channels_last: bool
    alignment: int
    pool: tuple[Axis, Axis] | None = None

    @property
    def pool_size(self) -> tuple[int, int]:
        return (self.pool[0].window, self.pool[1].window) if self.pool else (1, 1)

    @property
    def result_size(self) -> tuple[int, int]:
        rows, columns = self.pool or (self.rows, self.columns)
        return rows.out_size, columns.out_size

    def plan(self, strategy: str, target: Target, constants: dict[str, int], **work: int) -> Plan:
        names = (f"WEIGHT_{each}_STEP" for each in ("MAP", "CHANNEL", "ROW", "COLUMN"))
        common = axis_constants(self.rows, self.columns) | {
            **dict(zip(names, self.weight_strides, strict=True)),
            **dict(zip(("POOL_HEIGHT", "POOL_WIDTH"), self.pool_size, strict=True)),
            **dict(zip(("RESULT_HEIGHT", "RESULT_WIDTH"), self.result_size, strict=True)),
            "CHANNELS": self.channels,
            "MAPS": self.maps,
            "GROUPS": self.groups,
            "TF32": self.tf32,
            "CHANNELS_LAST": self.channels_last,
            "FUSED": self.pool is not None,
        }
        return Plan.make(strategy, self.dtype, target, common | constants, **work)
