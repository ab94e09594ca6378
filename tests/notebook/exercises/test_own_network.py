"""Lesson 11 lets learners put their own network together, and compares it with PyTorch's."""

import math
import re

import torch
import torch.nn.functional as F

from gpulab.course.rungs import RUNGS
from gpulab.lessons import rung


def test_wrong_scores_get_a_sentence_and_the_relu_keeps_nan(last_lesson, capsys):
    scores = last_lesson.scores
    last_lesson.compare(scores)
    assert "WRONG" not in capsys.readouterr().out
    for wrong in (None, scores[:3], scores.T, -scores, scores * 2, scores * math.nan):
        last_lesson.compare(wrong)
        assert "WRONG" in capsys.readouterr().out

    x = torch.tensor([math.nan, -math.inf, -1, 0, 2, math.inf])
    torch.testing.assert_close(last_lesson.relu(x), x.relu(), equal_nan=True)


def test_each_kernel_that_the_text_offers_fits(last_lesson):
    offer = re.search(r"For a convolution there are (.*) for pooling (.*?)\.", last_lesson.text)
    convolutions, poolings = (re.findall(r"`(\w+)`", words) for words in offer.groups())
    convolutions += [name for name, each in RUNGS.items() if each.lesson == 10]
    maps = {name: tensor[:1] for name, tensor in last_lesson.maps.items()}

    for name in convolutions:
        layer = last_lesson.convolution(rung(name))
        for x, weight in ((maps["input"], "conv1"), (maps["ReLU, max 2"], "conv2")):
            expected = F.conv2d(x, last_lesson.weights[weight])
            actual = layer(x, last_lesson.weights[weight])
            torch.testing.assert_close(actual, expected, rtol=0, atol=0.02, msg=name)
    for name in poolings:
        layer = last_lesson.pooling(rung(name))
        for x, window in ((maps["conv 1"], 2), (maps["conv 2"], 4)):
            assert torch.equal(layer(x, window), F.max_pool2d(x, window)), name
