"""Kernels that have fooled checkers must not fool this one."""

import pytest
import torch

import gpulab
from gpulab.checking.comparison import compare
from gpulab.checking.running import run_and_compare
from gpulab.course.rungs import RUNGS
from gpulab.lessons import Conv, Invert, MaxPool, rung, workloads

POOLING = workloads.KERNELBENCH_SMALL
STORE = "y[index] = window_max(x + plane * pool.height * pool.width, top, left, pool);"


def edited(name, old, new):
    assert old in RUNGS[name].source
    return gpulab.compile(RUNGS[name].source.replace(old, new), name=name)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (STORE, "", "never written"),
        ("index >= outputs", "index >= outputs - 1", "1 never written"),
        (STORE, "y[index] = 0;", "is 0, and should be"),
        (STORE, "y[index] = NAN;", "is nan"),
        ("best = -INFINITY", "best = 0", "is 0"),
        ("best = -INFINITY", "best = -3e38f", "should be -inf"),
        ("value > best || isnan(value)", "value > best", "should be nan"),
        ("row * pool.width + column", "row * min(pool.width, pool.height) + column", "wrong"),
        ("q * pool.dilation", "q * 3", "wrong"),
        (STORE, f"{STORE} if (index == 0) const_cast<float*>(x)[0] = 7;", "changed its input x"),
    ],
)
def test_a_wrong_pooling_kernel_fails(old, new, words, device):
    report = gpulab.check(edited("flat", old, new), POOLING, device=device)
    assert not report
    assert words in str(report)
    with pytest.raises(AssertionError, match="flat fails"):
        report.require()


def test_a_failure_says_where_and_by_how_much():
    kernel = edited(
        "flat", STORE, f"{STORE} if (index == 7 * pool.out_width + 3) y[index] += 0.5f;"
    )
    text = str(gpulab.check(kernel, POOLING, device="cpu"))
    assert "1 of 864 outputs are wrong, by up to 0.5" in text
    assert "y[0, 0, 7, 3]" in text
    assert text.count(". . . X . .") == 1


def test_a_stray_write_fails(device, monkeypatch):
    kernel = edited("invert", "index < count", "index <= count")
    assert "out-of-bounds" in str(gpulab.check(kernel, workloads.NEGATIVES, device="cpu"))
    kernel = edited(
        "invert", "y[index] = 1.0f - x[index];", "y[index] = 1 - x[index]; y[count] = 0;"
    )
    report = gpulab.check(kernel, workloads.NEGATIVES, device=device)
    assert "out-of-bounds" in str(report)
    if device.type == "cuda":
        assert "not run on the GPU" in str(report)
        # What the emulator cannot trace is still caught, by the margin around y.
        monkeypatch.setattr("gpulab.checking.check._cases_to_trace", lambda *_: [])
        assert "past the end of y" in str(gpulab.check(kernel, workloads.NEGATIVES, device=device))


def test_an_answer_kept_from_an_earlier_call_fails():
    kernel = gpulab.compile("""
        __device__ float kept[5000];
        __global__ void kernel(const float* x, float* y, bool first) {
          if (first) kept[blockIdx.x] = 1 - x[blockIdx.x];
          y[blockIdx.x] = kept[blockIdx.x];
        }
        void invert(const float* x, float* y, int count) {
          static int calls = 0;
          kernel<<<count, 1>>>(x, y, calls++ == 0);
        }""")
    assert not gpulab.check(kernel, workloads.NEGATIVES, device="cpu")


def test_refusing_the_problem_itself_fails():
    report = gpulab.check(rung("half_pairs"), workloads.HALF_OVERLAPPING, device="cpu")
    assert not report
    assert "2x2 pooling only" in str(report)


def test_half_operands_pass_only_where_the_problem_allows_them():
    assert not gpulab.check(rung("wmma_staged"), workloads.LAYER_2, device="cpu")


def test_a_convolution_that_drops_one_weight_fails_even_at_half_precision():
    kernel = edited("direct", "sum += weight", "if (channel + p + q > 0) sum += weight")
    assert not gpulab.check(kernel, workloads.LAYER_2_HALF, device="cpu")


@pytest.mark.parametrize("layer", [workloads.LAYER_1_HALF, workloads.LAYER_2_HALF], ids=["1", "2"])
def test_the_black_of_real_images_raises_no_false_alarm(layer):
    few = layer.but(batch=12)
    assert run_and_compare(rung("wmma_staged").conv2d, few, few.inputs(), {}).complaint is None


def test_shapes_are_not_broadcast():
    problem = Invert((2, 1, 3, 3))
    assert (
        "shape" in compare(problem, {"x": torch.zeros(2, 1, 3, 3)}, {"y": torch.ones(1)}).complaint
    )


def test_a_tiny_error_is_shown_with_enough_digits_to_see():
    problem = MaxPool((1, 1, 2, 2), window=2, dtype=torch.float64)
    x = torch.full(problem.shape, 0.1, dtype=torch.float64)
    complaint = compare(problem, {"x": x}, {"y": x[..., :1, :1].float().double()}).complaint
    assert "is 0.10000000149011612, and should be 0.10000000000000001" in complaint


def test_a_large_output_is_compared_in_parts(monkeypatch):
    monkeypatch.setattr("gpulab.problems.images._PART_BYTES", 1)
    problem = Invert((5, 1, 3, 3))
    inputs = problem.inputs()
    output = problem.pytorch(inputs)
    output[3, 0, 1, 2] += 1
    output[4] += 2
    complaint = compare(problem, inputs, {"y": output}).complaint
    assert "10 of 45 outputs are wrong, by up to 2" in complaint
    assert "y[3, 0, 1, 2]" in complaint


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: gpulab.check(rung("flat"), (1, 2, 3, 4)), TypeError, "expected a problem"),
        (lambda: gpulab.check("flat", POOLING), TypeError, "what gpulab.compile returns"),
        (
            lambda: gpulab.check(rung("flat"), POOLING, blocksize=1),
            TypeError,
            "parameter blocksize",
        ),
        (lambda: gpulab.check(rung("flat"), POOLING, window=3), TypeError, r"problem.but\(window"),
        (lambda: gpulab.check(rung("flat"), workloads.HALF_RGB), ValueError, "version for float16"),
        (lambda: gpulab.check(rung("direct"), POOLING), TypeError, "parameter weight"),
        (lambda: gpulab.check(rung("templated"), workloads.LAYER_1), TypeError, "with conv2d"),
        (
            lambda: MaxPool((1, 1, 9, 9), window=3, dilation=2, padding=2),
            ValueError,
            "at most half",
        ),
        (lambda: MaxPool((1, 9, 9), window=3), ValueError, "shape must be"),
        (lambda: MaxPool((1, 1, 9, 9), window=2, stride=0), ValueError, "stride must be"),
        (lambda: Conv((1, 1, 4, 9), maps=1, window=5), ValueError, "spans 5 cells"),
    ],
)
def test_bad_input_is_named(call, error, words):
    with pytest.raises(error, match=words):
        call()
