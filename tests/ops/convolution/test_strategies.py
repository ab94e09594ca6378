"""The kernels for many channels, for groups and for one channel a map, on seeded random layers."""

import dataclasses
import math
import random

import pytest
import torch
import torch.nn.functional as F
from convolution_checks import assert_convolves, assert_within_rounding

from gpulab import ops
from gpulab.course.network_layers import NETWORKS
from gpulab.ops import calls
from gpulab.ops.convolution import (
    depthwise_tiles,
    grouped_tiles,
    mma_tiles,
    planes_tiles,
    planner,
    wgmma_tiles,
)
from gpulab.ops.convolution.arguments import plain_options
from gpulab.ops.convolution.launches import describe
from gpulab.ops.plan import HOPPER, Target

F16, BF16, F32 = torch.float16, torch.bfloat16, torch.float32
T4, A100, LAPTOP = Target(75, 65_536, 40), Target(80, 166_912, 108), Target(86, 101_376, 20)


def random_layer(draw, noise, device, dtype, channels, maps, groups, windows=(1, 2, 3), last=True):
    """Tensors and options. Channels and maps are one group's."""
    window = [draw.choice(windows) for _ in range(2)]
    stride, dilation = ([draw.choice([1, 1, 2]) for _ in range(2)] for _ in range(2))
    padding = [draw.randint(0, side) for side in window]
    size = [(k - 1) * d + draw.choice([1, 4, 9]) for k, d in zip(window, dilation, strict=True)]
    x = noise((draw.choice([1, 2, 5]), channels * groups, *size), dtype, last, device)
    weight = noise(
        (maps * groups, channels, *window), dtype, last and draw.random() < 0.7, device, seed=1
    )
    bias = noise((maps * groups,), dtype, device=device, seed=2) if draw.random() < 0.7 else None
    options = {"stride": stride, "padding": padding, "dilation": dilation, "groups": groups}
    return (x, weight, bias), options


@pytest.fixture
def force(monkeypatch, plans, device):
    """Makes the planner take one tile. Two multiprocessors make blocks go round their loops."""

    def use(module, tile):
        def choose(conv, target):
            if module is wgmma_tiles and target.architecture != 90:
                pytest.skip("needs Hopper")
            target = dataclasses.replace(target, multiprocessors=2, wgmma=True)
            if not module.can_run(conv, target):
                assert conv.dtype == BF16
                pytest.skip("needs tensor cores for bfloat16")
            plan = module.plan(conv, target, tile)
            if plan["SHARED_BYTES"] > target.shared_bytes:
                pytest.skip("needs more shared memory")
            return plan

        monkeypatch.setattr(planner, "choose", choose)

    return use


@pytest.mark.parametrize(
    ("dtype", "tile"),
    [
        (F16, wgmma_tiles.Tile(192, 128, depth_bytes=128, resident_blocks=1)),
        (F16, wgmma_tiles.Tile(128, 256, depth_bytes=128, resident_blocks=1)),
        (BF16, wgmma_tiles.Tile(64, 96, depth_bytes=64, resident_blocks=2)),
        (F32, wgmma_tiles.Tile(256, 32, depth_bytes=32, resident_blocks=1)),
    ],
    ids=str,
)
def test_wgmma(dtype, tile, force, noise, device):
    force(wgmma_tiles, tile)
    depth = tile.depth_bytes // dtype.itemsize
    for seed in range(6):
        draw = random.Random(seed)
        groups = draw.choice([1, 1, 2])
        channels = draw.choice([8, depth + 8, 2 * depth]) if groups == 1 else depth
        maps = draw.choice([8, 40, tile.maps + 8])
        tensors, options = random_layer(draw, noise, device, dtype, channels, maps, groups)
        assert_convolves(*tensors, **options)
    for groups in (1, 3):  # A plain matrix product, with many tiles for each block.
        x = noise((3, groups * depth, 17, 15), dtype, True, device)
        weight = noise((groups * 24, depth, 1, 1), dtype, True, device, seed=1)
        assert_convolves(x, weight, None, groups=groups)


@pytest.mark.parametrize(
    ("dtype", "tile", "channel_unit", "map_unit"),
    [
        (F16, mma_tiles.Tile(128, 128, 2, depth_bytes=128, stages=3), 8, 8),
        (BF16, mma_tiles.Tile(128, 96, 2, depth_bytes=64, stages=2), 8, 2),
        (F32, mma_tiles.Tile(64, 64, 2, depth_bytes=64, stages=4), 1, 4),
        (F16, mma_tiles.Tile(128, 32, 4, depth_bytes=32, stages=4), 4, 1),
        (F16, mma_tiles.Tile(32, 32, 2, depth_bytes=64, stages=2), 1, 4),
    ],
    ids=str,
)
def test_mma(dtype, tile, channel_unit, map_unit, force, noise, device):
    force(mma_tiles, tile)
    for seed in range(6):
        draw = random.Random(seed)
        # Odd multiples keep the widths of the accesses, and so the build.
        channels, maps = channel_unit * draw.choice([1, 3, 11]), map_unit * draw.choice([1, 5, 19])
        groups = draw.choice([1, 1, 2])
        tensors, options = random_layer(draw, noise, device, dtype, channels, maps, groups)
        assert_convolves(*tensors, **options)


@pytest.mark.parametrize(
    ("dtype", "tile", "pixel_unit"),
    [
        (F16, planes_tiles.Tile(128, 8, depth_bytes=128, stages=3), 8),
        (BF16, planes_tiles.Tile(32, 4, depth_bytes=64, stages=4), 4),
        (F32, planes_tiles.Tile(64, 4, depth_bytes=64, stages=3), 4),
        (F32, planes_tiles.Tile(128, 8, depth_bytes=128, stages=2), 2),
    ],
    ids=str,
)
def test_planes(dtype, tile, pixel_unit, force, noise, device):
    force(planes_tiles, tile)
    for seed in range(6):
        draw = random.Random(seed)
        channels, maps = 8 * draw.choice([1, 3, 19]), draw.choice([1, 37, 131])
        groups, size = (
            draw.choice([1, 1, 2]),
            (draw.choice([3, 7]), pixel_unit * draw.choice([1, 5])),
        )
        x = noise(
            (draw.choice([1, 3]), groups * channels, *size), dtype, False, device, offset=seed % 2
        )
        weight = noise(
            (groups * maps, channels, 1, 1), dtype, False, device, seed=1, offset=seed // 4
        )
        bias = noise((groups * maps,), dtype, device=device, seed=2) if seed % 3 else None
        assert assert_convolves(x, weight, bias, groups=groups).is_contiguous()


@pytest.mark.parametrize("seed", range(9))
def test_depthwise(seed, noise, plans, monkeypatch, device):
    draw = random.Random(seed)
    if seed % 3:  # Small layers would all get the smallest tile.
        monkeypatch.setattr(depthwise_tiles, "_BUSY_THREADS", 0)
    groups, maps = draw.choice([(3, 1), (6, 1), (24, 1), (24, 1), (67, 1), (4, 2)])
    dtype, last = draw.choice([F16, BF16, F32]), draw.random() < 0.7
    tensors, options = random_layer(draw, noise, device, dtype, 1, maps, groups, (2, 3, 5, 7), last)
    assert_convolves(*tensors, **options)
    assert [plan.strategy.removesuffix("_sliding") for plan in plans()] == ["conv_depthwise"]


@pytest.mark.parametrize("seed", range(6))
def test_sliding_depthwise(seed, force, noise, device):
    draw = random.Random(seed)
    vector = draw.choice([1, 2])
    force(depthwise_tiles, depthwise_tiles.Tile(draw.choice([1, 3, 64]), 3, vector, slides=True))
    dtype, last = draw.choice([F16, BF16, F32]), vector > 1 or draw.random() < 0.5
    tensors, options = random_layer(draw, noise, device, dtype, 1, 1, 6, (2, 5, 7), last)
    assert_convolves(*tensors, **options)


@pytest.mark.parametrize(("maps", "window", "groups"), [(24, 3, 1), (40, 1, 1), (32, 2, 2)])
def test_a_block_that_keeps_its_filters_goes_on_to_further_tiles(
    maps, window, groups, force, noise, device
):
    force(wgmma_tiles, wgmma_tiles.Tile(64, 32, 64, resident_blocks=1, keeps_filters=True))
    x = noise((3, 64, 11, 9), F16, True, device)
    weight = noise((maps * groups, 64 // groups, window, window), F16, True, device, seed=1)
    bias = noise((maps * groups,), F16, device=device, seed=2)
    assert_convolves(x, weight, bias, padding=window // 2, groups=groups)


@pytest.mark.parametrize(
    ("dtype", "channels", "groups", "height"),
    [(F16, 4, 12, 4), (BF16, 8, 4, 8), (F32, 16, 5, 3), (F16, 16, 4, 1)],
    ids=str,
)
def test_grouped(dtype, channels, groups, height, force, noise, device):
    force(grouped_tiles, grouped_tiles.Tile(height))
    draw = random.Random(height)
    tensors, options = random_layer(draw, noise, device, dtype, channels, channels, groups, (2, 3))
    assert_convolves(*tensors, **options)


@pytest.mark.parametrize("dtype", [F16, F32], ids=str)
def test_nchw_goes_through_our_own_transposes(dtype, noise, plans, device):
    x, weight = (
        noise((2, 72, 9, 10), dtype, False, device),
        noise((24, 72, 2, 1), dtype, False, device),
    )
    assert assert_convolves(x, weight, None).is_contiguous()
    assert [plan.strategy for plan in plans()].count("transpose") == 2
    assert assert_convolves(x[0], weight, None).is_contiguous()


def test_tensors_that_are_sliced_or_not_aligned(noise, device):
    x = noise((2, 72, 9, 10), F16, True, device, offset=1)
    weight = noise((24, 72, 1, 1), F16, True, device, offset=3, seed=1)
    assert_convolves(x, weight, None)
    assert_convolves(x[:, :, 1:, ::2], weight, None)
    assert ops.conv2d(x[:0], weight).shape == (0, 24, 9, 10)


def test_padding_may_differ_from_side_to_side(noise, device):
    x, weight = noise((2, 16, 5, 6), F16, True, device), noise((72, 16, 2, 3), F16, True, device)
    sides = (0, 2, 3, 1)
    y = ops.conv2d(x, weight, padding=sides)
    assert_within_rounding(y, lambda x, weight: F.conv2d(F.pad(x, sides), weight), (x, weight))


def test_a_nan_reaches_only_its_own_outputs_in_a_matrix_product(noise, device):
    x, weight = noise((2, 32, 5, 6), F16, True, device), noise((144, 16, 3, 3), F16, True, device)
    x[1, 16, 0, 0] = math.nan
    spoilt = ops.conv2d(x, weight, padding=1, groups=2).isnan().cpu()
    assert torch.equal(
        spoilt, F.conv2d(x.cpu().float(), weight.cpu().float(), None, 1, 1, 1, 2).isnan()
    )


def test_a_t4_multiplies_without_asynchronous_copies(noise, as_a_t4, plans, device):
    x, weight = noise((2, 160, 5, 6), F16, True, device), noise((72, 160, 3, 3), F16, True, device)
    assert_convolves(x, weight, None, padding=1)
    assert [plan.strategy for plan in plans()] == ["conv_mma"]


def test_collecting_plans_builds_nothing(noise, plans, monkeypatch):
    monkeypatch.setattr(calls, "launcher", None)
    with calls.collecting_plans() as collected:
        ops.conv2d(noise((2, 72, 9, 10), F16), noise((24, 72, 2, 1), F16))
    assert [plan.strategy for plan in collected] == ["conv_wgmma", "transpose", "transpose"]
    assert not plans()


@pytest.mark.parametrize("target", [HOPPER, A100, LAPTOP, T4], ids=str)
@pytest.mark.parametrize(("batch", "dtype"), [(1, F16), (32, F32), (128, F16)], ids=str)
def test_each_layer_of_the_networks_gets_a_kernel_of_its_class(batch, dtype, target):
    for layer in {layer for layers in NETWORKS.values() for layer in layers if layer.channels > 3}:
        problem = layer.problem(batch, dtype)
        x, weight = (
            torch.empty(shape, dtype=dtype, device="meta", memory_format=torch.channels_last)
            for shape in (problem.shape, problem.weight_shape)
        )
        options = plain_options(layer.stride, layer.padding, 1, layer.groups, None)
        plan = planner.choose(describe(x, weight, None, options), target)
        assert plan["SHARED_BYTES"] <= target.shared_bytes
        assert plan.strategy != "conv_gather", layer
        assert ("depthwise" in plan.strategy) == (layer.groups == layer.channels), layer
        assert target.wgmma or plan.strategy != "conv_wgmma", layer
        if plan["KEEPS_FILTERS"]:
            map_tiles = math.ceil(layer.maps // layer.groups / plan["TILE_MAPS"])
            assert plan.grid.blocks(batch) % (layer.groups * map_tiles) == 0, layer
