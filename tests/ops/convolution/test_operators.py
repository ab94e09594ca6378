"""The reference is PyTorch's CPU operator in float64."""

import dataclasses
import functools
import math
import random
import re

import pytest
import torch
import torch.nn.functional as F
from convolution_checks import assert_convolves, assert_within_rounding

from gpulab import ops
from gpulab.ops.convolution import planner

F16, F32 = torch.float16, torch.float32

pytestmark = pytest.mark.filterwarnings("ignore:Using padding='same'")


def assert_fuses(x, weight, bias, pool, ceil_mode, precision=None):
    def separately(*tensors):
        return F.max_pool2d(F.conv2d(*tensors).relu(), pool, ceil_mode=ceil_mode)

    y = ops.conv2d_relu_pool(x, weight, bias, pool=pool, ceil_mode=ceil_mode, precision=precision)
    assert_within_rounding(y, separately, (x, weight, bias))


def random_tensors(draw, noise, device, spans, window, groups=1):
    channels, maps = (
        draw.choice([1, 1, 2, 3, 4, 6, 8, 16, 21]),
        draw.choice([1, 3, 4, 8, 16, 20, 70]),
    )
    dtype, last = draw.choice([F16, F32, F32]), draw.random() < 0.4
    size = [span + draw.choice([0, 3, 10, 29]) for span in spans]
    shape = (draw.choice([1, 2, 5]), channels * groups, *size)
    x = noise(shape, dtype, last, device, draw.choice([0, 0, 0, 1]))
    weight = noise((maps * groups, channels, *window), dtype, draw.random() < 0.2, device, seed=1)
    bias = noise((maps * groups,), dtype, device=device, seed=2) if draw.random() < 0.7 else None
    return x, weight, bias


@pytest.mark.parametrize("seed", range(40))
def test_random_convolutions(seed, noise, device):
    draw = random.Random(seed)
    window = [draw.choice([1, 2, 3, 3, 5, 7]) for _ in range(2)]
    stride, dilation = ([draw.choice([1, 1, 1, 2, 3]) for _ in range(2)] for _ in range(2))
    padding, groups = [draw.randint(0, side) for side in window], draw.choice([1, 1, 1, 2, 3])
    spans = [(k - 1) * d + 1 for k, d in zip(window, dilation, strict=True)]
    x, weight, bias = random_tensors(draw, noise, device, spans, window, groups)
    options = {"stride": stride, "padding": padding, "dilation": dilation, "groups": groups}
    y = assert_convolves(x, weight, bias, draw.choice([None, "half"]), **options)
    theirs = F.conv2d(x.cpu().float(), weight.cpu().float(), **options)
    assert y.stride() == theirs.stride() or 1 in (*y.shape, *weight.shape, *x.shape)


@pytest.mark.parametrize("seed", range(100, 114))
def test_random_fused_layers(seed, noise, device):
    draw = random.Random(seed)
    window, pool = ([draw.choice([1, 2, 3, 4, 5]) for _ in range(2)] for _ in range(2))
    spans = [k + p - 1 for k, p in zip(window, pool, strict=True)]
    tensors = random_tensors(draw, noise, device, spans, window)
    assert_fuses(*tensors, pool, draw.random() < 0.5, draw.choice([None, "half"]))


STRATEGIES = {
    "layer 1": ((5, 1, 86, 86), (4, 1, 7, 7), F32, False, "half", {}),
    "layer 2": ((17, 4, 40, 40), (16, 4, 7, 7), F32, False, "half", {}),
    "layer 2 in TF32": ((3, 4, 40, 40), (16, 4, 7, 7), F32, False, None, {}),
    "several images a tile": ((9, 6, 14, 14), (16, 6, 5, 5), F32, False, "half", {}),
    "joined maps, ragged": ((5, 2, 19, 24), (21, 2, 3, 5), F32, False, "half", {}),
    "short-lived blocks": ((40, 3, 30, 128), (16, 3, 3, 3), F16, False, None, {"padding": 1}),
    "strided": ((1, 3, 70, 70), (64, 3, 7, 7), F16, True, None, {"stride": 2, "padding": 3}),
    "wide loads": ((1, 32, 12, 20), (32, 32, 3, 3), F16, True, None, {"padding": 1}),
    "bfloat16": ((2, 3, 20, 20), (24, 3, 3, 3), torch.bfloat16, True, None, {"stride": 2}),
    "wide rows": ((1, 2, 5, 700), (3, 2, 3, 3), F16, False, None, {"padding": 1}),
    "filters in shared": ((1, 3, 40, 40), (20, 3, 11, 11), F32, False, None, {"stride": 4}),
    "gather": ((2, 700, 5, 6), (18, 700, 3, 3), F32, False, None, {"padding": 1}),
    "gather in half": ((3, 2000, 3, 4), (18, 1000, 3, 3), F16, True, None, {"groups": 2}),
}


def run_case(name, noise, device, monkeypatch, batch=None):
    if name.startswith("gather"):  # Unfused, only layers of over 2³⁰ pixels would get it.
        monkeypatch.setattr(planner, "choose", planner.gather)
    shape, filters, dtype, last, precision, options = STRATEGIES[name]
    shape = (batch or shape[0], *shape[1:])
    x, weight = noise(shape, dtype, last, device), noise(filters, dtype, last, device, seed=1)
    assert_convolves(x, weight, noise(filters[:1], dtype, device=device), precision, **options)


@pytest.mark.parametrize("name", STRATEGIES)
def test_each_strategy(name, noise, plans, monkeypatch, device):
    run_case(name, noise, device, monkeypatch)
    (plan,) = plans()
    assert (plan.strategy == "conv_gather") == name.startswith("gather")
    assert plan["FILTERS_IN_REGISTERS"] == (name != "filters in shared" and "gather" not in name)
    assert plan["MAPS_JOINED"] or "joined" not in name
    assert plan["SHORT_LIVED"] or "short-lived" not in name


@pytest.fixture
def without_the_emulators_product(monkeypatch):
    """Takes the emulator's own branch out of `multiply_add`, so that it reaches those for a T4."""

    def edit(text):
        if "void multiply_add(" not in text:
            return text
        text, count = re.subn(r"#if defined\(GPULAB_EMULATOR\)\n[^#]*#elif", "#if", text)
        assert count == 1
        return text.replace("__CUDA_ARCH__", "750")

    def edited_source(strategy):
        source = shipped_source(strategy)
        headers = tuple((name, edit(text)) for name, text in source.headers)
        assert headers != source.headers
        return dataclasses.replace(source, headers=headers)

    shipped_source = ops.plan._source
    monkeypatch.setattr(ops.plan, "_source", edited_source)
    monkeypatch.setattr(ops.plan, "_library", functools.cache(ops.plan._library.__wrapped__))


@pytest.mark.parametrize("name", ["layer 2", "layer 2 in TF32", "wide loads", "gather in half"])
def test_a_t4s_code(name, noise, as_a_t4, plans, monkeypatch, device, request):
    if device.type == "cpu":
        request.getfixturevalue("without_the_emulators_product")
    run_case(name, noise, device, monkeypatch, batch=1 if device.type == "cpu" else None)
    assert plans()[0]["SHARED_BYTES"] <= 64 * 1024


def test_fusion_in_the_general_kernel(noise, plans, device):
    x, weight = noise((2, 700, 7, 6), device=device), noise((5, 700, 3, 3), device=device, seed=1)
    assert_fuses(x, weight, None, (2, 3), True)
    assert plans()[0].strategy == "conv_gather"


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_float32_keeps_its_range(scale, noise, device):
    x, weight = noise((1, 2, 9, 9), device=device), noise((3, 2, 3, 3), device=device, seed=1)
    assert_convolves(x * scale, weight, None)
    assert_convolves(x * scale, weight / scale, None)


def test_the_largest_float_stays_finite(device):
    x = torch.full((1, 1, 1, 1), torch.finfo(F32).max, device=device)
    assert ops.conv2d(x, torch.full_like(x, 0.5)).item() == pytest.approx(x.item() / 2, rel=1e-3)


def test_same_padding_puts_the_extra_cell_right_and_below(noise, device):
    x, weight = noise((1, 2, 7, 8), device=device), noise((3, 2, 2, 4), device=device, seed=1)
    assert assert_convolves(x, weight, None, padding="same", dilation=(3, 1)).shape[2:] == (7, 8)
    assert_convolves(x, weight, None, padding="valid")


def test_a_nan_reaches_its_outputs_and_stays_in_its_rows(noise, device):
    x, weight = noise((9, 1, 14, 60), device=device), noise((4, 1, 3, 3), device=device, seed=1)
    x[4, 0, 6, 30], x[6, 0, 0, 0] = math.nan, math.inf
    spoilt = ~ops.conv2d(x, weight, precision="half").isfinite()
    assert spoilt[4, :, 4:7, 28:31].all()
    assert spoilt[6, :, 0, 0].all()
    spoilt[4, :, 4:7, 30 - 16 : 31 + 16] = spoilt[6, :, 0, :16] = False
    assert not spoilt.any()
    assert ops.conv2d_relu_pool(x, weight, pool=2)[4, :, 2:4, 14:16].isnan().all()


def test_odd_inputs(noise, device):
    x, weight = noise((2, 4, 10, 12), device=device), noise((6, 4, 3, 3), device=device, seed=1)
    assert ops.conv2d(x[:0], weight).shape == (0, 6, 8, 10)
    assert_convolves(x[0], weight, None)
    assert_convolves(x[:, :, :, 1:], weight.transpose(2, 3), weight[:, 0, 0, 0])


@pytest.mark.parametrize("padding", [1, "same"])
@pytest.mark.parametrize("shape", [(2, 4, 8, 9), (4, 8, 9)])
def test_gradients(shape, padding, noise, device):
    tensors = [noise(size, device=device).requires_grad_() for size in (shape, (6, 2, 2, 3), (6,))]
    exact = [tensor.detach().cpu().double().requires_grad_() for tensor in tensors]
    for convolve, arguments in ((ops.conv2d, tensors), (F.conv2d, exact)):
        y = convolve(*arguments, padding=padding, groups=2)
        y.backward(noise(y.shape, seed=3).to(y))
    for ours, theirs in zip(tensors, exact, strict=True):
        torch.testing.assert_close(ours.grad.cpu().double(), theirs.grad, rtol=1e-2, atol=3e-2)


@pytest.mark.gpu
def test_past_two_to_the_31_elements(noise):
    if torch.cuda.mem_get_info()[0] < 24e9:
        pytest.skip("needs 24 GB")
    x = torch.empty(133_000, 4, 64, 64, dtype=F16, device="cuda").normal_()
    weight = noise((8, 4, 3, 3), F16, device="cuda")
    y = ops.conv2d(x, weight, padding=1)
    assert_within_rounding(y[-2:], lambda *tensors: F.conv2d(*tensors, padding=1), (x[-2:], weight))
    del x, y
    torch.cuda.empty_cache()


X, WEIGHT = torch.zeros(1, 4, 5, 5), torch.zeros(6, 4, 3, 3)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((X, WEIGHT[:, :3]), "needs an input with 3 channels, not 4"),
        ((X, WEIGHT[0, 0]), "weight must have 4 dimensions"),
        ((X, WEIGHT.half()), "weight is torch.float16"),
        ((X, WEIGHT, torch.zeros(5)), r"bias must have shape \(6,\)"),
        ((X, WEIGHT, 1.0), "bias must be a tensor"),
        ((X, WEIGHT, None, 0), "stride must be greater than zero"),
        ((X, WEIGHT, None, 1, -1), "padding must not be negative"),
        ((X, WEIGHT, None, 1, "full"), "padding must be"),
        ((X, WEIGHT, None, 2, "same"), "needs a stride of 1"),
        ((X, WEIGHT, None, 1, 0, 3), "kernel_size spans 7×7"),
        ((X, WEIGHT[:, :1], None, 1, 0, 1, 4), "groups must be positive and divide 6"),
    ],
)
def test_a_bad_argument_raises_what_pytorch_does(arguments, words, plans):
    with pytest.raises((RuntimeError, TypeError)) as theirs:
        F.conv2d(*arguments)
    with pytest.raises(theirs.type, match=words):
        ops.conv2d(*arguments)
    assert not plans()


def test_our_own_arguments_are_named():
    with pytest.raises(ValueError, match="precision"):
        ops.conv2d(X, WEIGHT, precision="double")
    with pytest.raises(RuntimeError, match="pool spans 4×4"):
        ops.conv2d_relu_pool(X, WEIGHT, pool=4)
    with pytest.raises(NotImplementedError, match="float16, bfloat16, float32"):
        ops.conv2d(X.double(), WEIGHT.double())
