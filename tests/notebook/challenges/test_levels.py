"""Each answer in answers/ reaches the level that it should, and is told what it lacks.

`pytest -rP` shows each one's time over the solution's: estimated, and on a GPU also measured.
"""

import pytest
import torch

import gpulab
from gpulab.measure.estimates.result import NoEstimate
from gpulab.notebook.challenges import fast
from gpulab.notebook.challenges.judge import judge
from gpulab.notebook.challenges.result import NOT_TRIED

# A naive answer must miss by more than the noise of a measurement.
MARGIN = 1.15


def verdict_on(answer):
    result = judge(answer.challenge, answer.function, answer.rival)
    if result.fast.ratio:
        print(f"RATIO {answer.challenge.name} {answer.name}: {result.fast.ratio:.2f}", end=" ")
        print(f"(slack {answer.challenge.slack}) {result.fast.details.splitlines()[0]}")
    return result


def assert_reaches_its_level(answer, result):
    assert (result.level or "nothing") == answer.reaches, result
    assert answer.says in " ".join(str(result).split()), result
    assert result.right.is_reached is not None, result
    if answer.reaches == "good":
        assert result.fast.is_reached is False, result


@pytest.mark.nvcc
def test_an_answer_reaches_its_level_without_a_gpu(answer, no_gpu, monkeypatch):
    if not answer.is_timed:
        monkeypatch.setattr(fast, "judge", lambda *_: NOT_TRIED)  # An estimate takes seconds.
    result = verdict_on(answer)
    assert_reaches_its_level(answer, result)
    if answer.name == "naive":
        assert result.fast.ratio > MARGIN * answer.challenge.slack, result


@pytest.mark.gpu
@pytest.mark.usefixtures("all_built")
def test_an_answer_reaches_its_level_on_a_gpu(timed_answer, monkeypatch):
    def no_estimate(*_):
        raise NoEstimate("it would only explain a miss")

    if gpulab.default_device(timed_answer.function).type == "cpu":
        pytest.skip("needs another GPU")
    monkeypatch.setattr(fast, "_estimate", no_estimate)
    result = verdict_on(timed_answer)
    if timed_answer.is_wrong_at_full_size:
        assert result.right.summary.startswith("It fails on the GPU"), result
        return
    assert result.fast.details.startswith("Measured on"), result
    # Where memory is slow, even a clumsy kernel may keep up with it.
    if torch.cuda.get_device_capability() < (9, 0) and timed_answer.reaches == "good":
        assert result.good, result
        return
    assert_reaches_its_level(timed_answer, result)
    if timed_answer.name == "naive" and torch.cuda.get_device_capability() == (9, 0):
        assert result.fast.ratio > timed_answer.challenge.slack, result


def test_has_a_naive_answer_and_two_wrong_ones(challenge, answers):
    listed = answers(challenge.number)
    assert listed["naive"].reaches == "right"
    assert sum(answer.reaches == "nothing" for answer in listed.values()) >= 2
    assert all(answer.says for answer in listed.values() if answer.reaches != "fast")
