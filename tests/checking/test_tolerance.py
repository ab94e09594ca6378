"""The default tolerance passes any honest way to the answer, and fails one part in a thousand."""

import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import gpulab
from gpulab.checking.comparison import compare

VECTOR, MATRIX = {"x": ("count",)}, {"x": ("rows", "count")}


def in_order(terms):
    """A sum along the last axis with one float32 accumulator. PyTorch's own would be wider."""
    return torch.tensor(np.cumsum(terms.cpu().numpy(), axis=-1)[..., -1]).to(terms.device)


def one_pass_norm(x):
    mean, squares = in_order(x) / x.shape[-1], in_order(x * x) / x.shape[-1]
    return (x - mean[:, None]) * (squares - mean * mean + 1e-3).rsqrt()[:, None]


def gelu(x):
    return 0.5 * x * (1 + torch.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))


def softmax(x):
    powers = torch.exp2((x - x.amax(-1, keepdim=True)) * math.log2(math.e))
    return powers * (1 / in_order(powers))[:, None]


# The inputs, the reference, and another honest way to its answer.
HONEST = {
    "negative": (VECTOR, lambda x: -x, lambda x: 0 - x),
    "sum": (VECTOR, lambda x: x.sum(), lambda x: in_order(x)),
    "sorted sum": (VECTOR, lambda x: x.sum(), lambda x: in_order(x[x.abs().argsort()].flip(0))),
    "squares": (MATRIX, lambda x: x.square().sum(-1), lambda x: in_order(x * x)),
    "running sum": (VECTOR, lambda x: x.cumsum(0), lambda x: torch.tensor(np.cumsum(x.numpy()))),
    "product": (MATRIX, lambda x: x @ x[0], lambda x: in_order(x * x[0])),
    "norm": (MATRIX, lambda x: F.layer_norm(x, x.shape[1:], eps=1e-3), one_pass_norm),
    "gelu": (VECTOR, lambda x: F.gelu(x, approximate="tanh"), gelu),
    "silu": (VECTOR, lambda x: F.silu(x), lambda x: x / (1 + torch.exp(-x))),
    "softmax": (MATRIX, lambda x: x.softmax(-1), softmax),
}


def problem_of(name, count=2**17):
    inputs, reference, _ = HONEST[name]
    return gpulab.Problem("own", reference, inputs, {"rows": 4, "count": count})


@pytest.mark.parametrize("name", HONEST)
def test_another_order_passes_and_a_thousandth_more_fails(name):
    problem, honest = problem_of(name), HONEST[name][2]
    gpulab.check(honest, problem, device="cpu").require()
    for factor in (1.001, 0.999):
        assert not gpulab.check(lambda x, by=factor: honest(x) * by, problem, device="cpu")


@pytest.mark.parametrize("name", ["sum", "squares", "softmax", "product"])
@pytest.mark.parametrize("count", [2**10, 2**19])
def test_the_same_holds_at_full_size(name, count):
    problem, honest = problem_of(name, count), HONEST[name][2]
    misses = []
    for seed in range(3):
        inputs = problem.inputs(seed=seed)
        y = honest(inputs["x"])
        assert compare(problem, inputs, {"y": y}).complaint is None
        misses.append(compare(problem, inputs, {"y": y * 1.001}).complaint is None)
    # A lone sum whose terms all but cancel is itself uncertain by a thousandth.
    assert not (all(misses) if name == "sum" else any(misses))


def test_a_short_sum_is_held_closer_than_a_long_one():
    def passes(name):
        problem = problem_of(name, 2**20)
        inputs = problem.inputs()
        return compare(problem, inputs, {"y": problem.pytorch(inputs) * 1.0001}).complaint is None

    assert (passes("negative"), passes("squares")) == (False, True)


@pytest.mark.parametrize(
    ("dtype", "too_much"), [(torch.float16, 1e-2), (torch.bfloat16, 1e-1), (torch.float64, 1e-10)]
)
def test_it_suits_the_type(dtype, too_much):
    problem = problem_of("product", 1000).but(dtype=dtype)
    wide = torch.float64 if dtype == torch.float64 else torch.float32

    def product(x, error=0):
        return (in_order(x.to(wide) * x[0]) * (1 + error)).to(dtype)

    gpulab.check(product, problem, device="cpu").require()
    assert not gpulab.check(product, problem, device="cpu", error=too_much)


def test_a_step_in_the_reference_allows_no_error():
    whole = {"x": lambda count: torch.randint(1, 99, (count,)).float()}
    problem = gpulab.Problem("own", lambda x: x.floor(), whole, {"count": 999})
    assert not gpulab.check(lambda x: x - 0.5, problem, device="cpu")


def test_a_value_that_rounds_across_a_bins_edge_may_go_either_way():
    edge = {"x": lambda: torch.tensor([0.7])}  # In float32, 0.7 × 10 rounds up to 7.
    problem = gpulab.Problem("own", lambda x: (x * 10).long(), edge)
    verdicts = [bool(gpulab.check(lambda x, bin=bin: x.long() + bin, problem)) for bin in (6, 7, 8)]
    assert verdicts == [True, True, False]
