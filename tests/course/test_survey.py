"""`gpulab bench --networks`."""

import json

import pytest
import torch

from gpulab import cli
from gpulab.course.network_layers import NETWORKS, Layer
from gpulab.course.survey import measuring, recorded
from gpulab.course.survey.results import LayerResult, NetworkResult, Setting, Survey
from gpulab.measure.machine import Machine
from gpulab.notebook import compare_network

MACHINE = Machine("A GPU", 90, 1, 1, "", "", "", "", "today", 1e12, 1e13, 1e14)


# Weights in the convolutions, and their multiplications for one image, as torchvision's have them.
@pytest.mark.parametrize(
    ("network", "weights", "products"),
    [
        ("ResNet-18", 11_166_912, 1_813_561_344),
        ("ResNet-50", 23_454_912, 4_087_136_256),
        ("MobileNetV2", 2_189_760, 299_494_272),
    ],
)
def test_the_layers_are_those_of_the_network(network, weights, products):
    problems = [layer.problem(batch=1) for layer in NETWORKS[network]]
    assert sum(torch.Size(problem.weight_shape).numel() for problem in problems) == weights
    assert sum(problem.flops for problem in problems) == 2 * products


def test_networks_are_named_as_people_type_them():
    assert measuring.select(["resnet50", "MOBILE"]) == ["ResNet-50", "MobileNetV2"]
    assert measuring.select([]) == list(NETWORKS)


@pytest.mark.parametrize(
    ("flags", "words"),
    [("--networks alexnet", "There are: ResNet-18"), ("--batch 4", "goes with --networks")],
)
def test_a_mistake_is_named(flags, words, capsys):
    assert cli.main(["bench", *flags.split()]) != 0
    assert words in capsys.readouterr().err


def made_up(last, setting=Setting()):  # noqa: B008
    """ResNet-18 with invented times, of which `last` changes those of its last layer."""
    layers = NETWORKS["ResNet-18"]
    usual = {"floor": 5.0, "ours": 10.0, "cudnn": 20.0, "correct": True}
    results = {layer: LayerResult(layer, **usual) for layer in layers}
    results[layers[-1]] = LayerResult(layers[-1], **(usual | last))
    return NetworkResult.of("ResNet-18", results, setting)


def test_sums_count_each_repeat_and_one_slow_layer_misses_the_target():
    assert made_up({}).meets_targets
    slow = made_up({"ours": 40.0})
    assert (slow.total("ours"), slow.total("cudnn")) == (17 * 10 + 3 * 40, 20 * 20)
    assert (slow.worst.layer, slow.worst.ratio) == (NETWORKS["ResNet-18"][-1], 0.5)
    assert not slow.meets_targets
    assert made_up({"ours": 40.0}, Setting(batch=32)).meets_targets
    assert not made_up({"correct": False}).meets_targets


def test_a_layer_that_failed_leaves_no_sum():
    network = made_up({"ours": None, "cudnn": None, "correct": False, "failure": "out of memory"})
    survey = Survey(MACHINE, Setting(), (network,))
    assert "512×7×7, 512 of 3×3: FAILED: out of memory" in str(survey)
    fields = json.loads(survey.as_json())
    assert fields["format"] == 1
    assert (fields["networks"][0]["ours"], fields["networks"][0]["floor"]) == (None, 100)
    assert not survey.correct
    assert Survey.from_fields(fields) == survey


@pytest.mark.parametrize("path", sorted(recorded.FOLDER.glob("*.json")), ids=lambda path: path.stem)
def test_the_recorded_surveys_are_of_todays_kernels(path):
    survey = recorded.load(path)
    assert survey.correct
    for network in survey.networks:
        for result, _ in network.layers:
            code = measuring.code_of(
                measuring.plans_of(survey.setting.problem(result.layer), "cpu")
            )
            assert result.code == code, f"{result.layer}: run `{recorded.COMMAND}` again"


def test_a_network_is_drawn_with_the_layers_that_lose(no_gpu, capsys):
    assert "ResNeXt-50" in str(compare_network("resnext"))
    (network,) = recorded.survey_of("resnext").networks
    said = capsys.readouterr().out
    assert "Recorded on NVIDIA H200" in said
    for result, _ in network.layers:
        assert (f"{result.layer}:" in said) == (result.ratio < 1)
    with pytest.raises(ValueError, match="names several networks"):
        compare_network("resnet")


def test_the_check_sees_one_wrong_output():
    problem = Layer(8, 6, 8, 3).problem(batch=5)
    inputs = problem.inputs("cpu")
    y = problem.pytorch({name: tensor.float() for name, tensor in inputs.items()}).half()
    assert measuring.is_correct(problem, inputs, y)
    y[-1, -1, -1, -1] += 0.05
    assert not measuring.is_correct(problem, inputs, y)


@pytest.mark.gpu
def test_on_a_gpu(capsys):
    assert cli.main(["bench", "--networks", "resnet18", "--batch", "2", "--json"]) == 0
    (network,) = json.loads(capsys.readouterr().out)["networks"]
    assert sum(layer["count"] for layer in network["layers"]) == 20
    assert network["ratio"] > 0
