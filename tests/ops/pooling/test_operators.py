"""The reference is PyTorch's CPU operator in float64."""

import math
import random

import pytest
import torch
import torch.nn.functional as F

from gpulab import ops

F16, BF16, F32, F64 = DTYPES = (torch.float16, torch.bfloat16, torch.float32, torch.float64)
NAN, INF = math.nan, math.inf


def assert_matches(actual, expected, *, exact):
    tolerance = 0 if exact else 4 * torch.finfo(actual.dtype).eps
    torch.testing.assert_close(
        actual.cpu().double(), expected, rtol=tolerance, atol=tolerance, equal_nan=True
    )


def assert_pools_as_pytorch(x, average, *arguments, **options):
    ours, theirs = (ops.avg_pool2d, F.avg_pool2d) if average else (ops.max_pool2d, F.max_pool2d)
    actual, expected = (
        ours(x, *arguments, **options),
        theirs(x.cpu().double(), *arguments, **options),
    )
    assert_matches(actual, expected, exact=not average)
    assert actual.dtype == x.dtype
    assert actual.stride() == expected.stride() or 1 in actual.shape or not actual.numel()


def random_problem(seed, noise, device):
    draw = random.Random(seed)
    window = [draw.choice([1, 2, 2, 3, 3, 4, 5, 7, 9]) for _ in range(2)]
    average = draw.random() < 0.45
    options = {
        "kernel_size": window,
        "stride": [draw.choice([1, 1, 2, 2, 3, each]) for each in window],
        "padding": [draw.randint(0, each // 2) for each in window],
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
    expected.backward(gradient.double())
    assert_matches(x.grad, exact.grad, exact=False)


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
    assert_matches(ops.max_pool2d(x, (3, 5), 2, sides), expected, exact=True)
    sums, cells = (F.avg_pool2d(F.pad(each, sides), (3, 5), 2) for each in (exact, exact * 0 + 1))
    assert_matches(ops.avg_pool2d(x, (3, 5), 2, sides), sums, exact=False)
    assert_matches(ops.avg_pool2d(x, (3, 5), 2, sides, False, False), sums / cells, exact=False)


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
    assert_matches(y[-2:, :, -expected.shape[2] :], expected, exact=True)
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
