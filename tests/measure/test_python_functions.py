"""Any Python function can be checked and timed beside compiled kernels."""

import functools

import pytest
import torch

import gpulab
from gpulab.lessons import Invert, rung

PROBLEM = Invert((8, 1, 64, 64))


def returning(x):
    return 1 - x


def writing(x, y, count, offset=1):
    assert count == x.numel()
    torch.sub(offset, x, out=y)


def lazy(x, y):
    y[..., 1:] = 1 - x[..., 1:]


def spoiling(x):
    return x.neg_().add_(1)


def raising(x):
    raise RuntimeError("no driver")


@pytest.mark.parametrize("function", [returning, writing, functools.partial(writing, offset=1)])
def test_a_right_function_passes(function, device):
    assert "is not traced" in str(gpulab.check(function, PROBLEM, device=device).require())


def test_pytorchs_own_functions_and_layers_take_their_tensors_by_position(device):
    relu = gpulab.Problem("relu", torch.relu, {"x": ("count",)}, {"count": 99})
    for function in (torch.relu, torch.nn.functional.relu, torch.nn.ReLU()):
        gpulab.check(function, relu, device=device).require()
    assert not gpulab.check(torch.abs, relu, device=device)


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lazy, "never written"),
        (spoiling, "changed its input x"),
        (raising, "raising raised RuntimeError: no driver"),
        (lambda x: None, "its y is NoneType"),
        (lambda x: (1 - x).flatten(), "y has shape"),
        (lambda x: (1 - x).half(), "y is float16, not float32"),
    ],
)
def test_a_wrong_function_fails(function, words, device):
    report = gpulab.check(function, PROBLEM, device=device)
    assert not report
    assert words in str(report)


def test_a_parameter_that_matches_nothing_is_named():
    with pytest.raises(ValueError, match="has a parameter images, which the problem never defines"):
        gpulab.bench(lambda images: images, PROBLEM)


def test_without_a_gpu_a_function_has_no_time(no_gpu):
    board = gpulab.bench([returning, raising], PROBLEM)
    assert [(row.correct, row.microseconds) for row in board.rows[:2]] == [
        (True, None),
        (None, None),
    ]


@pytest.mark.gpu
def test_functions_are_timed_beside_a_kernel_and_a_failure_costs_only_its_row():
    board = gpulab.bench([spoiling, raising, rung("invert"), returning, writing], PROBLEM)
    assert [row.correct for row in board.rows] == [False, False, *[True] * 5]
    assert [row.name for row in board.rows if row.microseconds is None] == ["raising"]
    assert not gpulab.bench(writing, PROBLEM, offset=2)["writing"].correct


@pytest.mark.gpu
def test_a_triton_kernel_is_timed():
    triton = pytest.importorskip("triton")
    globals()["tl"] = pytest.importorskip("triton.language")  # Triton looks names up there.

    @triton.jit
    def kernel(x, y, count, BLOCK: tl.constexpr):  # noqa: F821
        index = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)  # noqa: F821
        tl.store(y + index, 1 - tl.load(x + index, index < count), index < count)  # noqa: F821

    def with_triton(x, y, count, block_size=256):
        kernel[(triton.cdiv(count, block_size),)](x, y, count, block_size)

    explorer = gpulab.explore([with_triton, rung("invert")], PROBLEM, block_size=[128, 256])
    assert all(row.correct and row.microseconds for row in explorer.board.rows), explorer.board
