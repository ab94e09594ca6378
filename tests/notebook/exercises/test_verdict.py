"""Whatever stands in place of an answer, the learner gets a sentence."""

import pytest
import torch

import gpulab
from gpulab.notebook import exercise, verdict
from gpulab.notebook.exercises.verdicts import EXERCISES

IN_CUDA = [number for number, each in EXERCISES.items() if each.host_function]
IN_PYTHON = [number for number in EXERCISES if number not in IN_CUDA]

pytestmark = pytest.mark.usefixtures("no_gpu")


def verdict_among(variables, number):
    return str(eval(f"verdict({number!r})", {"verdict": verdict, **variables}))


@pytest.fixture
def judge(machine):
    return lambda number, answer: verdict_among(
        {EXERCISES[number].variable: answer, "machine": machine}, number
    )


@pytest.mark.parametrize("number", EXERCISES)
def test_a_cell_that_was_not_run_or_a_name_that_was_reused(judge, number):
    assert "Run the exercise's cell" in verdict_among({}, number)
    assert "Run the exercise's cell" in judge(number, torch.ones(3))


@pytest.mark.parametrize("number", IN_PYTHON)
def test_python_that_does_not_answer(judge, number):
    assert "Keep the parameters of" in judge(number, lambda: 1)
    assert "Is a `return` missing?" in judge(number, lambda *_: None)
    assert "raises ZeroDivisionError" in judge(number, lambda *_: 1 / 0)
    assert "gives 'four', and should give" in judge(number, lambda *_: "four")
    assert "The check stopped" not in judge(number, lambda *_: torch.ones(2, 2))


@pytest.mark.parametrize("number", IN_CUDA)
def test_cuda_that_does_not_answer(judge, number):
    module = gpulab.compile("void other(int unknown) {}")
    assert "keep that name. The cell has other." in judge(number, module)
    assert "Keep the host function's parameters" in judge(number, module.other)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("", "never written"),
        ('throw std::invalid_argument("too wide");', "too wide"),
        ('throw std::runtime_error("not today");', "not today"),
        ("kernel<<<0, 2048>>>(y);", "invalid-launch"),
        ("kernel<<<1, 1>>>(nullptr);", "on line 2"),
        ("for (int i = 0; i < count; ++i) y[i] = 1 - x[i];", "host"),
    ],
)
def test_cuda_that_refuses_or_faults(body, words):
    module = gpulab.compile(f"""#include <stdexcept>
        __global__ void kernel(float* y) {{ *y = 0; }}
        void launch(const float* x, float* y, int count, int width) {{ {body} }}""")
    for number in ("00.1", "00.2"):  # The first goes through `check`, and the second does not.
        assert words in str(verdict(number, module.launch))


def test_an_earlier_cell_that_was_not_run():
    assert "There is no `machine` yet" in verdict_among({"is_possible": max}, "02.2")


def test_an_interrupt_is_no_verdict():
    def interrupted(window, dilation):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        verdict("01.2", interrupted)


def test_an_unknown_exercise():
    with pytest.raises(ValueError, match=r"there are 00\.1, 00\.2"):
        verdict("3.1")


def test_a_notebook_may_still_do_its_own_checking():
    assert str(exercise(True, "Advice.")) == "✓ Solved."
    assert str(exercise(False, "Advice.")) == "Not solved yet.\nAdvice."
