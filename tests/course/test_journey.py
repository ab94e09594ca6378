"""Lesson 11's journeys: the recorded ones everywhere, and live ones on a GPU."""

import dataclasses
import inspect
import itertools
from pathlib import Path

import nbformat
import pytest
import torch

from gpulab.course import journey, journey_log
from gpulab.course.journey import Route
from gpulab.course.networks import NETWORKS
from gpulab.lessons import fashion_images, trained_weights
from gpulab.notebook import draw_journey, journeys

LESSON = Path(__file__).parents[2] / "notebooks" / "11_a_whole_network.ipynb"


def assert_in_order(spans, chunks):
    _allocate, *rest = spans
    assert [name for name, _, _ in spans] == ["allocate", *journey.STAGES[1:] * chunks]
    for chunk in range(chunks):
        for (_, _, end), (_, start, _) in itertools.pairwise(rest[3 * chunk : 3 * chunk + 3]):
            assert end <= start + 1  # The events' resolution.


def test_every_recorded_journey_classified_as_pytorch_does(no_gpu):
    routes = journey.every_route(list(NETWORKS.values()))
    log = journey_log.recorded_log(routes)
    for route in routes:
        ours = log.find(route)
        theirs = log.find(Route(NETWORKS["PyTorch"], route.batch, "pageable", 1))
        assert ours.accuracy >= 0.87
        assert abs(ours.accuracy - theirs.accuracy) <= 0.001 + 1e-9
        assert_in_order(ours.spans, route.chunks)


def test_the_table_follows_from_the_recording(no_gpu):
    route = Route(NETWORKS["fused"], 10_000, "pinned", 5)
    recorded = journey_log.recorded_log([route]).find(route)
    copies = sum(end - start for name, start, end in recorded.spans if name == "copy in")
    table = str(journeys("fused", memory="pinned", chunks=[5, 3]))
    timed, untimed = (line.split() for line in table.splitlines()[3:5])
    assert (timed[5], timed[8]) == (f"{copies:,.0f}", f"{recorded.spans[-1][2]:,.0f}")
    assert untimed == ["fused", "10,000", "pinned", "3"]
    assert "Recorded on" in table
    assert "needs a GPU" in table
    assert "needs a GPU" in draw_journey("fused", chunks=3)._remarks.value


def test_other_kernels_inherit_no_journey(no_gpu):
    changed = dataclasses.replace(NETWORKS["fused"], fingerprint=lambda: "other code")
    route = Route(changed, 100, "pinned", 1)
    assert journey_log.recorded_log([route]).find(route) is None


@pytest.mark.parametrize(
    ("network", "choices", "words"),
    [
        ("mine", {}, "network must be one of"),
        ("fused", {"memory": "locked"}, "memory must be one of"),
        ("fused", {"batch": 10_001}, "batch must lie"),
        ("fused", {"batch": 4, "chunks": 5}, "batch must lie"),
        ("fused", {"chunks": 0}, "chunks must be an integer"),
    ],
)
@pytest.mark.parametrize("show", [journeys, draw_journey])
def test_a_bad_choice_is_named(show, network, choices, words):
    with pytest.raises(ValueError, match=words):
        show(network, **choices)


def test_the_lesson_shows_the_code_that_is_timed():
    _signature, body = inspect.getsource(journey.classify).split("\n", 1)
    assert any(body in cell.source for cell in nbformat.read(LESSON, as_version=4).cells)


@pytest.mark.gpu
@pytest.mark.parametrize("name", NETWORKS)
def test_a_live_journey(name):
    images, weights = fashion_images(103, 86), trained_weights()
    exact = {key: value.double() for key, value in weights.items()}
    expected = NETWORKS["PyTorch"].scores(images.double(), exact)
    scores = NETWORKS[name].scores(images.cuda(), trained_weights("cuda"))
    torch.testing.assert_close(scores.cpu().double(), expected, atol=0.05, rtol=0)

    result = journey.time_journey(Route(NETWORKS[name], 103, "pinned", 4))
    assert result.accuracy > 0.8
    assert_in_order(result.spans, 4)


def test_a_learners_own_network_inherits_no_time(no_gpu):
    def fused(images):
        return images.flatten(1)[:, :10]

    timed, own = str(journeys(["fused", fused])).splitlines()[3:5]
    assert len(timed.split()) > len(own.split()) == 4
    assert "needs a GPU" in draw_journey(fused)._remarks.value


@pytest.mark.gpu
def test_a_learners_own_network_is_timed_and_its_answer_is_checked():
    weights = trained_weights("cuda")

    def mine(images):
        return NETWORKS["PyTorch"].scores(images, weights)

    table = str(journeys(mine, batch=100, memory="pinned", chunks=2))
    assert float(table.splitlines()[3].split()[-1].rstrip("%")) > 80
    with pytest.raises(ValueError, match="10 scores an image"):
        journeys(lambda images: None, batch=100)
