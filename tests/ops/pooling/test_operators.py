"""The reference is PyTorch's CPU operator in float64."""

import math
import random

import pytest
import torch
import torch.nn.functional as F

from gpulab import ops

F16, BF16, F32, F64 = DTYPES = (torch.float16, torch.bfloat16, torch.float32, torch.float64)
NAN, INF = math.nan, math.inf


def assert_identical(actual, expected):
    torch.testing.assert_close(actual.cpu().double(), expected, rtol=0, atol=0, equal_nan=True)


def assert_sums_match(actual, expected, magnitudes):
    """Allows a few roundings in the sums' type, and then just one to the output's type.

    `magnitudes` is the same operation on absolute values, which is what rounding errors scale with.
    """
    output, sums = torch.finfo(actual.dtype), torch.finfo(F64 if actual.dtype == F64 else F32)
    last_rounding = expected.abs().clamp(min=output.smallest_normal) * output.eps / 2
    allowed = last_rounding + 4 * sums.eps * magnitudes.abs()
    actual, finite = actual.detach().cpu().double(), expected.isfinite()
    assert actual.shape == expected.shape
    assert_identical(actual[~finite], expected[~finite])
    assert ((actual - expected).abs() <= allowed)[finite].all()


def assert_pools_as_pytorch(x, average, *arguments, **options):
    exact = x.cpu().double()
    if average:
        actual = ops.avg_pool2d(x, *arguments, **options)
        expected = F.avg_pool2d(exact, *arguments, **options)
        assert_sums_match(actual, expected, F.avg_pool2d(exact.abs(), *arguments, **options))
    else:
        actual = ops.max_pool2d(x, *arguments, **options)
        expected = F.max_pool2d(exact, *arguments, **options)
        assert_identical(actual, expected)
    assert actual.dtype == x.dtype
    assert actual.stride() == expected.stride() or 1 in actual.shape or not actual.numel()


def random_problem(seed, noise, device):
    draw = random.Random(seed)
    window = [draw.choice([1, 2, 2, 3, 3, 4, 5, 7, 9]) for _ in range(2)]
    average = draw.random() < 0.45
    options = {
        "kernel_size": window,
        "stride": [draw.choice([1, 1, 2, 2, 3, side]) for side in window],
        "padding": [draw.randint(0, side // 2) for side in window],
        "ceil_mode": draw.random() < 0.4,
    }
    if average:
        options["count_include_pad"] = draw.random() < 0.5
        options["divisor_override"] = draw.choice([None, None, None, 50, -90])
    else:
        options["dilation"] = [draw.choice([1, 1, 1, 2, 3]) for _ in range(2)]
    spans = [(k - 1) * d + 1 for k, d in zip(window, options.get("dilation", (1, 1)), strict=True)]
    size = [span + draw.choice([0, 1, 5, 18, 45]) for span in spans]
    shape = (draw.randint(1, 3), draw.choice([1, 2, 3, 8, 12, 16]), *size)
    x = noise(shape, draw.choice(DTYPES), draw.random() < 0.5, device, draw.choice([0, 0, 0, 1, 2]))
    return x, average, options


@pytest.mark.parametrize("seed", range(40))
def test_random_problems(seed, noise, device):
    x, average, options = random_problem(seed, noise, device)
    assert_pools_as_pytorch(x, average, **options)
    x[x > 2.3], x[x < -2.3], x[x.abs() < 0.004] = INF, -INF, NAN
    assert_pools_as_pytorch(x, average, **options)


@pytest.mark.parametrize("seed", range(100, 114))
def test_random_gradients_and_indices(seed, noise, device):
    x, average, options = random_problem(seed, noise, device)
    x = x.mul_(2).round_().requires_grad_()  # Full of ties, which go to the first cell.
    exact = x.detach().cpu().double().requires_grad_()
    if average:
        y, expected = ops.avg_pool2d(x, **options), F.avg_pool2d(exact, **options)
    else:
        y, indices = ops.max_pool2d(x, **options, return_indices=True)
        expected, expected_indices = F.max_pool2d(exact, **options, return_indices=True)
        assert torch.equal(indices.cpu(), expected_indices)
    gradient = noise(y.shape, y.dtype, seed=1) / 4
    y.backward(gradient.to(device))
    (magnitudes,) = torch.autograd.grad(expected, exact, gradient.double().abs(), retain_graph=True)
    expected.backward(gradient.double())
    assert_sums_match(x.grad, exact.grad, magnitudes)


STRATEGIES = [
    ("pool_direct", (2, 16, 15, 14), F16, True, False, (3, 2, 1)),
    ("pool_direct", (2, 8, 21, 19), BF16, True, False, (13, 1, 6)),
    ("pool_direct", (2, 3, 17, 16), F32, False, True, (3, 2, 1)),
    ("pool_direct", (1, 1, 9, 9000), F32, False, False, (4, 1, 1)),
    ("pool_staged", (1, 2, 70, 515), F32, False, False, (4, 1, 1)),
    ("pool_staged", (5, 11, 20, 20), F16, False, False, (13, 1, 6)),
    ("pool_staged", (2, 3, 90, 71), F16, True, True, (3, 1, 1)),
    ("pool_teams", (3, 5, 56, 56), F16, False, True, (56,)),
    ("pool_teams", (2, 3, 37, 41), F64, False, False, ((37, 41),)),
    ("pool_teams", (2, 24, 33, 35), F16, True, True, ((33, 35),)),
    ("pool_teams", (2, 3, 30, 41), F32, True, False, (9, 8, 4)),
    ("pool_teams", (1, 2, 3, 90), F32, False, True, ((1, 40), 1, (0, 7))),
]


@pytest.mark.parametrize(("strategy", "shape", "dtype", "last", "average", "geometry"), STRATEGIES)
def test_each_strategy(strategy, shape, dtype, last, average, geometry, noise, plans, device):
    assert_pools_as_pytorch(noise(shape, dtype, last, device), average, *geometry)
    assert [plan.strategy for plan in plans()] == [strategy]


@pytest.mark.parametrize("case", [0, 4, 9])
def test_a_t4s_code(case, noise, as_a_t4, device):
    _, shape, dtype, last, average, geometry = STRATEGIES[case]
    x = noise(shape, dtype, last, device)
    x[0, 0, 3, 3] = NAN
    assert_pools_as_pytorch(x, average, *geometry)


def test_padding_that_differs_on_four_sides(noise, device):
    x, sides = noise((2, 3, 11, 12), device=device), (0, 2, 1, 0)
    exact = x.cpu().double()
    expected = F.max_pool2d(F.pad(exact, sides, value=-INF), (3, 5), 2)
    assert_identical(ops.max_pool2d(x, (3, 5), 2, sides), expected)
    means, magnitudes, share_inside = (
        F.avg_pool2d(F.pad(values, sides), (3, 5), 2)
        for values in (exact, exact.abs(), torch.ones_like(exact))
    )
    assert_sums_match(ops.avg_pool2d(x, (3, 5), 2, sides), means, magnitudes)
    without_padding = ops.avg_pool2d(x, (3, 5), 2, sides, count_include_pad=False)
    assert_sums_match(without_padding, means / share_inside, magnitudes / share_inside)


@pytest.mark.parametrize("dtype", [F16, F32, F64])
def test_the_tolerance_sees_a_divisor_that_is_off_by_one_in_3000(dtype, noise):
    x = noise((8, 16, 56, 56), dtype).double()
    means, magnitudes = F.avg_pool2d(x, 56), F.avg_pool2d(x.abs(), 56)
    assert_sums_match(means.to(dtype), means, magnitudes)
    miscounted = F.avg_pool2d(x, 56, divisor_override=56 * 56 + 1)
    with pytest.raises(AssertionError):
        assert_sums_match(miscounted.to(dtype), means, magnitudes)


def test_pytorchs_edges(device):
    def image(values, dtype=F32):
        return torch.as_tensor(values, dtype=dtype, device=device)[None]

    value, index = ops.max_pool2d(image([[1, NAN], [NAN, 6]]), 2, return_indices=True)
    assert (value.isnan().item(), index.item()) == (True, 2)
    values, indices = ops.max_pool2d(image([[-INF] * 4] * 4), 2, return_indices=True)
    assert (values.max(), indices.flatten().tolist()) == (-INF, [0, 2, 8, 10])
    assert ops.max_pool2d(image([[-1] * 4] * 4), 3, 1, 1).unique().tolist() == [-1]
    assert ops.max_pool2d(image([[1] * 5] * 5), 2, 2, 1, ceil_mode=True).shape == (1, 3, 3)
    assert ops.avg_pool2d(image([[1] * 4] * 4), 3, 2, 1, ceil_mode=True)[0, -1, -1] == 0.25
    assert ops.avg_pool2d(image([[60000] * 2] * 2, F16), 2).item() == 60000


def test_odd_inputs(noise, device):
    x = noise((2, 4, 10, 12), device=device)
    single = noise((2, 1, 10, 12), channels_last=True, device=device)
    for odd in (x[:0], x[0], x[:, ::2], x.transpose(2, 3), x[:1].expand(3, -1, -1, -1), single):
        assert_pools_as_pytorch(odd, False, [2], [])


def test_more_planes_than_a_grid_has_rows(noise, device):
    for last in (False, True):
        assert_pools_as_pytorch(noise((70_000, 2, 2, 3), F16, last, device), False, 2)


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("shape", "last", "geometry"),
    [
        ((33_000, 16, 64, 64), False, (3, 1, 1)),
        ((33_000, 16, 64, 64), True, (3, 1, 1)),
        ((33_000, 16, 64, 64), False, (64,)),
        ((1, 1, 46_400, 46_400), False, (2,)),
    ],
)
def test_past_two_to_the_31_elements(shape, last, geometry):
    if torch.cuda.mem_get_info()[0] < 24e9:
        pytest.skip("needs 24 GB")
    layout = torch.channels_last if last else torch.contiguous_format
    x = torch.empty(shape, dtype=F16, device="cuda", memory_format=layout).normal_()
    y = ops.max_pool2d(x, *geometry)
    end = (slice(-2, None), slice(None), slice(-64, None))
    expected = F.max_pool2d(x[end].cpu().double(), *geometry)
    assert_identical(y[-2:, :, -expected.shape[2] :], expected)
    del x, y
    torch.cuda.empty_cache()


X = torch.zeros(1, 2, 5, 5)


@pytest.mark.parametrize(
    ("name", "arguments", "words"),
    [
        ("max_pool2d", (X, 3, 1, 2, 2), "padding must be at most half"),
        ("max_pool2d", (X, 0), "kernel_size must be greater than zero"),
        ("max_pool2d", (X, 2, (1, 0)), "stride must be greater than zero"),
        ("max_pool2d", (X, 2, 1, 0, 0), "dilation must be greater than zero"),
        ("max_pool2d", (X, 2, 1, -1), "padding must not be negative"),
        ("max_pool2d", (X, 6), "kernel_size spans 6×6"),
        ("max_pool2d", (X, (2, 2, 2)), "kernel_size must be one integer or two"),
        ("max_pool2d", (X, 2.0), "kernel_size must be made of integers"),
        ("max_pool2d", (X[0, 0], 2), "3 or 4 dimensions"),
        ("max_pool2d", (X[:, :0], 2), "empty only in its batch"),
        ("max_pool2d", ([[1.0]], 1), "input must be a tensor"),
        ("avg_pool2d", (X.bool(), 2), "not torch.bool"),
        ("avg_pool2d", (X, 2, 2, 0, False, True, 0), "divisor_override"),
    ],
)
def test_a_bad_argument_raises_what_pytorch_does(name, arguments, words, plans):
    with pytest.raises((RuntimeError, TypeError)) as theirs:
        getattr(F, name)(*arguments)
    with pytest.raises(theirs.type, match=words):
        getattr(ops, name)(*arguments)
    assert not plans()
