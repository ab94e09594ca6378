"""`verdict`: finds a learner's answer, checks it, and turns whatever happens into a sentence."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping
from dataclasses import replace

import torch

from gpulab.course.challenges.catalog import challenges
from gpulab.course.challenges.challenge import Challenge
from gpulab.errors import CompileError
from gpulab.notebook import progress_notes
from gpulab.notebook.challenges.judge import VARIABLE, judge
from gpulab.notebook.challenges.result import ChallengeVerdict
from gpulab.notebook.exercises import (
    basics,
    convolution,
    hopper,
    network,
    occupancy,
    pooling,
    products,
    reductions,
    shipping,
)
from gpulab.notebook.exercises.exercise import Exercise, NotSolved
from gpulab.notebook.sentences import Verdict
from gpulab.runtime.module import Function, Module

EXERCISES = {
    **basics.EXERCISES,
    **pooling.EXERCISES,
    **convolution.EXERCISES,
    **network.EXERCISES,
    **reductions.EXERCISES,
    **occupancy.EXERCISES,
    **products.EXERCISES,
    **shipping.EXERCISES,
    **hopper.EXERCISES,
}


class _FullMarks(Verdict):
    """A pass that shows as "1", since nbgrader reads a cell's result as its points."""

    def __str__(self) -> str:
        return "1"


def verdict(number: str, answer: object = None) -> Verdict | ChallengeVerdict:
    """Says whether an exercise, such as "03.1", is solved, and if not, what is still wrong.

    By default the answer is the caller's variable that the exercise's cell defines. CUDA runs on
    the emulator. No answer makes this raise, so "Run All" goes past open exercises. Only under
    nbgrader does an open one raise, since that is how Validate learns of it.

    A challenge, such as "03.challenge", is judged at three levels: right, good and fast. What is
    solved is noted for the index.
    """
    variables = sys._getframe(1).f_globals
    if number in challenges():
        return _challenge_verdict(challenges()[number], answer, variables)
    if number not in EXERCISES:
        known = ", ".join([*EXERCISES, *challenges()])
        raise ValueError(f"there is no exercise {number!r}; there are {known}")
    result = _judge(EXERCISES[number], answer, variables)
    if not _is_under_nbgrader():
        return replace(result, remark=progress_notes.note_exercise(number)) if result else result
    if not result:
        raise NotSolved(str(result))
    return _FullMarks(True, "")


def _is_under_nbgrader() -> bool:
    return "NBGRADER_EXECUTION" in os.environ


def _challenge_verdict(
    challenge: Challenge, answer: object, variables: Mapping[str, object]
) -> ChallengeVerdict:
    result = judge(challenge, variables.get(VARIABLE) if answer is None else answer)
    if result.level is None or _is_under_nbgrader():
        return result
    return replace(result, remark=progress_notes.note_challenge(challenge.lesson, result.level))


def _judge(exercise: Exercise, answer: object, variables: Mapping[str, object]) -> Verdict:
    if answer is None:
        answer = variables.get(exercise.variable)
    try:
        if exercise.host_function:
            function = _host_function(exercise, answer)
        else:
            function = _python_function(exercise, answer)
        for name in exercise.needs:
            if variables.get(name) is None:
                raise NotSolved(f"There is no `{name}` yet. Run the lesson's cells from the top.")
        with torch.device("cpu"):  # Whatever default the learner has set.
            exercise.check(function, *(variables[name] for name in exercise.needs))
    except NotSolved as shortcoming:
        return Verdict(False, str(shortcoming))
    except CompileError as error:
        return Verdict(False, f"The check runs on the emulator, which cannot build this:\n{error}")
    except Exception as error:
        return Verdict(False, f"The check stopped at {type(error).__name__}: {error}")
    return Verdict(True, "")


def _python_function(exercise: Exercise, answer: object) -> object:
    name = exercise.variable
    if answer is None:
        raise NotSolved(f"There is no `{name}` yet. Run the exercise's cell, and keep that name.")
    if not callable(answer):
        raise NotSolved(
            f"`{name}` should be a function, and is of type {type(answer).__name__}. "
            "Run the exercise's cell again."
        )
    return answer


def _host_function(exercise: Exercise, answer: object) -> object:
    if isinstance(answer, Function):
        return answer
    name = exercise.variable
    if not isinstance(answer, Module):
        raise NotSolved(
            f"There is no compiled `{name}` yet. Run the exercise's cell, which must begin with "
            f"`%%cuda {name}` and compile."
        )
    function = getattr(answer, exercise.host_function.partition("(")[0], None)
    if function is None:
        raise NotSolved(
            f"The check calls the host function `{exercise.host_function}`, so keep that name. "
            f"The cell has {', '.join(dir(answer)) or 'no host function'}."
        )
    return function
