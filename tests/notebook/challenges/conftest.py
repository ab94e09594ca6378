"""Builds all the answers to a challenge, from answers/NAME/, as one source."""

import functools
import os
import re
import tomllib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import pytest
import torch

import gpulab
from gpulab.course.challenges.catalog import challenges
from gpulab.course.challenges.challenge import Challenge

FOLDER = Path(__file__).parent / "answers"
INCLUDE = re.compile(r"^#include .*\n", re.MULTILINE)


@dataclass(frozen=True)
class Answer:
    challenge: Challenge
    name: str
    reaches: str  # "nothing", "right", "good" or "fast".
    says: str = ""  # Words that its verdict must hold.
    file: str = ""  # By default it is made from the solution.
    edits: tuple = ()  # Pairs of an old text and its replacement.
    is_wrong_at_full_size: bool = False  # Only a GPU computes those values.

    @property
    def source(self):
        path = FOLDER / self.challenge.name / self.file
        text = path.read_text() if self.file else self.challenge.solution
        for old, new in self.edits:
            assert old in text, f"{self.challenge.name}, {self.name}: {old}"
            text = text.replace(old, new)
        return text

    @property
    def is_timed(self):
        """Whether its time bears on the level that it should reach."""
        return self.name == "naive" or self.reaches in ("good", "fast")

    @property
    def function(self):
        return getattr(built(self.challenge.number), self.name)

    @property
    def rival(self):
        return built(self.challenge.number).solution


@functools.cache
def answers_to(number):
    challenge = challenges()[number]
    listed = tomllib.loads((FOLDER / challenge.name / "answers.toml").read_text())
    others = [Answer(challenge, name, **fields) for name, fields in listed.items()]
    return [Answer(challenge, "solution", "fast"), *others]


def joined(answers, name_of=lambda answer: answer.name):
    """Each answer in a namespace of its own, and a host function with its name that calls it."""
    headers, parts = {}, []
    for answer in answers:
        challenge, space = answer.challenge, f"{answer.challenge.name}_{answer.name}"
        headers.update(dict.fromkeys(INCLUDE.findall(answer.source)))
        head = challenge.signature.replace(f" {challenge.name}(", f" {name_of(answer)}(")
        call = f"{space}::{challenge.name}({', '.join(challenge.parameters)})"
        parts.append(f"namespace {space} {{\n{INCLUDE.sub('', answer.source)}}}\n")
        parts.append(f"{head} {{ return {call}; }}\n")
    return "".join([*headers, *parts])


@functools.cache
def built(number):
    return gpulab.compile(joined(answers_to(number)), name="attempt")


def pytest_generate_tests(metafunc):
    answers = [answer for number in challenges() for answer in answers_to(number)]
    if "answer" in metafunc.fixturenames:
        metafunc.parametrize("answer", answers, ids=answer_id)
    elif "timed_answer" in metafunc.fixturenames:
        timed = [answer for answer in answers if answer.is_timed]
        metafunc.parametrize("timed_answer", timed, ids=answer_id)
    elif "challenge" in metafunc.fixturenames:
        metafunc.parametrize("challenge", challenges().values(), ids=challenge_id)


def challenge_id(challenge):
    return f"{challenge.lesson:02}-{challenge.name}"


def answer_id(answer):
    return f"{challenge_id(answer.challenge)}-{answer.name}"


@pytest.fixture(scope="session")
def all_built():
    """Builds side by side, for the default device and for the emulator."""

    def build(number):
        built(number)._library(torch.device("cpu"))

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(build, challenges()))


@pytest.fixture
def plain_solutions():
    """One source with every solution that is neither an extension nor for Hopper alone."""
    plain = [
        number
        for number, each in challenges().items()
        if "Tensor" not in each.signature and "CUtensorMap" not in each.solution
    ]
    solutions = [answers_to(number)[0] for number in plain]
    return joined(solutions, lambda answer: answer.challenge.name)


@pytest.fixture
def answers():
    """Gives a challenge's answers by their names."""
    return lambda number: {answer.name: answer for answer in answers_to(number)}
