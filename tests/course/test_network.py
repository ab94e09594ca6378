import torch

from gpulab.course import network
from gpulab.lessons import fashion_images, fashion_labels, trained_weights


def test_the_shipped_weights_get_87_percent_of_the_test_set_right():
    weights = trained_weights()
    assert {name: each.shape for name, each in weights.items()} == network.SHAPES
    images = fashion_images(10_000, network.IMAGE_SIDE)
    scores = torch.cat([network.pytorch_scores(each, weights) for each in images.split(100)])
    assert (scores.argmax(1) == fashion_labels(10_000)).float().mean() >= 0.87
