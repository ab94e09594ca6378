"""The emulator's cuBLAS, against PyTorch in float64."""

import itertools

import pytest
import torch
from torch.nn.functional import gelu

import gpulab

INVALID_VALUE, NOT_SUPPORTED = 7, 15
TYPES = {
    torch.float32: 0,
    torch.float64: 1,
    torch.float16: 2,
    torch.int8: 3,
    torch.int32: 10,
    torch.bfloat16: 14,
}
COMPUTE = {torch.float16: 64, torch.float32: 68, torch.float64: 70, torch.int32: 72}
RELU, BIAS, GELU, AUX, DGELU, BGRADA, BGRADB = 2, 4, 32, 128, 192, 256, 512


@pytest.fixture
def blas(program, no_gpu):
    torch.manual_seed(0)
    return program("blas")


def assert_near(actual, expected, tolerance=1e-4):
    torch.testing.assert_close(actual.double(), expected.double(), rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize(("op_a", "op_b"), list(itertools.product([False, True], repeat=2)))
@pytest.mark.parametrize(("m", "n", "k"), [(1, 1, 1), (101, 13, 300), (5, 3100, 2), (3, 4, 0)])
def test_sgemm_keeps_to_its_part_of_padded_matrices(blas, op_a, op_b, m, n, k):
    a = torch.randn((m, k + 3) if op_a else (k + 1, m + 3))
    b = torch.randn((k + 1, n + 1) if op_b else (n, k + 1))
    c = torch.randn(n, m + 2)
    left = a[:m, :k] if op_a else a[:k, :m].T
    right = b[:k, :n] if op_b else b[:n, :k].T
    expected = c.double()
    expected[:, :m] = 0.5 * (left.double() @ right.double()).T - 2 * expected[:, :m]
    assert blas.sgemm(op_a, op_b, m, n, k, 0.5, a, a.shape[1], b, b.shape[1], -2, c, m + 2) == 0
    assert_near(c, expected)


def test_a_beta_of_zero_does_not_read_the_output(blas):
    a, c = torch.randn(4, 4), torch.full((4, 4), torch.nan)
    assert blas.sgemm(False, False, 4, 4, 4, 1, a, 4, a, 4, 0, c, 4) == 0
    assert_near(c, a @ a)


def strided(blas, a, b, c, scale):
    one, zero = (torch.tensor([value], dtype=scale, device=a.device) for value in (1, 0))
    sizes = (*c.shape, a.shape[2])
    return blas.strided(*sizes, a, b, TYPES[a.dtype], c, TYPES[c.dtype], one, zero, COMPUTE[scale])


@pytest.mark.parametrize(
    ("operands", "result", "scale"),
    [
        (torch.float16, torch.float16, torch.float16),
        (torch.float16, torch.float32, torch.float32),
        (torch.bfloat16, torch.bfloat16, torch.float32),
        (torch.float64, torch.float64, torch.float64),
        (torch.int8, torch.int32, torch.int32),
    ],
)
def test_strided_batches_of_every_type(blas, operands, result, scale):
    a, b = (torch.randint(-3, 4, (3, rows, 16)).to(operands) for rows in (20, 8))
    c = torch.empty(3, 20, 8, dtype=result)
    assert strided(blas, a, b, c, scale) == 0
    assert_near(c, a.double() @ b.double().mT, tolerance=0)


def test_types_that_cublas_does_not_combine(blas):
    a = torch.ones(1, 8, 8)
    assert strided(blas, a, a, a.half(), torch.float32) == NOT_SUPPORTED


def test_a_batch_that_is_a_list_of_pointers(blas):
    a = torch.randn(2, 9, 9, dtype=torch.float64)
    c = torch.empty_like(a)
    assert blas.listed(9, a, c) == 0
    assert_near(c, a.flip(0) @ a, tolerance=1e-12)


def test_gemv_ger_and_geam(blas):
    a, x, y, t = torch.randn(7, 19), torch.randn(19), torch.randn(7), torch.empty(19, 7)
    new_y = 2 * a.double() @ x.double() + y
    new_a = a + torch.outer(new_y, x.double())
    assert blas.matrix_and_vectors(7, 19, a, x, y, t) == 0
    assert_near(y, new_y)
    assert_near(t, new_a.T)


def test_calls_on_vectors(blas):
    x, y, results = (torch.randn(size, dtype=torch.float64) for size in (10, 10, 5))
    sizes = x.abs()
    expected = [
        x[::2] @ y[:5].flip(0),
        x.norm(),
        sizes.sum(),
        sizes.argmax() + 1,
        sizes.argmin() + 1,
    ]
    new_x, new_y = y + 3 * x, 3 * x
    new_y[0] = new_x[0]
    assert blas.vectors(10, x, y, results) == 0
    assert_near(results, torch.stack(expected), tolerance=1e-12)
    assert_near(torch.stack([x, y]), torch.stack([new_x, new_y]), tolerance=1e-12)


@pytest.mark.parametrize("epilogue", [1, BIAS, RELU | BIAS, GELU, GELU | AUX | BIAS, DGELU])
def test_epilogues_of_a_layer(blas, epilogue):
    weights, x, bias = torch.randn(32, 16), torch.randn(24, 16), torch.randn(32)
    aux, y = torch.randn(24, 32), torch.empty(24, 32)
    expected = before = x.double() @ weights.double().T + (bias if epilogue & BIAS else 0)
    if epilogue == DGELU:
        point = aux.double().requires_grad_()
        (expected,) = torch.autograd.grad(gelu(point, approximate="tanh"), point, before)
    elif epilogue & GELU:
        expected = gelu(before, approximate="tanh")
    elif epilogue & RELU:
        expected = before.relu()
    assert blas.layer(epilogue, False, 32, 24, 16, weights, x, bias, aux, y) == 0
    assert_near(y, expected)
    if epilogue & GELU and epilogue & AUX:
        assert_near(aux, before)


@pytest.mark.parametrize("epilogue", [BGRADA, BGRADB])
def test_gradients_of_the_bias(blas, epilogue):
    a, b, y = torch.randn(16, 32), torch.randn(16, 24), torch.empty(24, 32)
    summed = a if epilogue == BGRADA else b
    gradient = torch.empty(summed.shape[1])
    assert blas.layer(epilogue, True, 32, 24, 16, a, b, gradient, y, y) == 0
    assert_near(y, b.double().T @ a.double())
    assert_near(gradient, summed.double().sum(0))


def test_an_operand_that_leaves_its_buffer_is_named(blas):
    a, b, c = torch.ones(4, 4), torch.ones(3, 4), torch.ones(4, 4)
    with pytest.raises(gpulab.KernelError, match="reads B from element 0 to 15 of b") as error:
        blas.sgemm(False, False, 4, 4, 4, 1, a, 4, b, 4, 0, c, 4)
    assert error.value.kind == "out-of-bounds"
    assert "cublasSgemm(" in str(error.value)


def test_too_small_a_leading_dimension_is_refused_aloud(blas, capsys):
    a = torch.ones(4, 4)
    arguments = (False, False, 4, 4, 4, 1, a, 3, a, 4, 0, a.clone(), 4)
    assert blas.sgemm(*arguments) == INVALID_VALUE
    assert "leading dimension of 3 for A" in capsys.readouterr().err
    (finding,) = gpulab.trace(blas.sgemm, *arguments).findings
    assert finding.kind == "invalid-call"


def test_its_calls_are_asynchronous(blas):
    (finding,) = gpulab.trace(blas.read_before_the_product_is_done).findings
    assert finding.kind == "missing-wait"
    assert "cublasSaxpy" in finding.message
