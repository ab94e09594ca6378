"""A learner's copy of a released lesson holds kernels that have changed since."""

from pathlib import Path

import pytest

import gpulab
from gpulab.lessons import rung, workloads
from gpulab.notebook import tuned

SOURCE = Path(__file__).with_name("released") / "resident.cu"


@pytest.mark.parametrize("gpu", ["H100", "H200"])
def test_a_kernel_of_the_first_release_keeps_its_time_beside_a_rung(gpu):
    old = gpulab.compile(SOURCE.read_text(), name="old")
    board = gpulab.bench([rung("wmma_staged"), old], workloads.LAYER_2_HALF, gpu=gpu)
    assert 0 < board["old"].microseconds < board["wmma_staged"].microseconds


def test_its_table_has_that_releases_operator_and_says_so():
    old = gpulab.compile(SOURCE.read_text(), name="old")
    then, now = (
        gpulab.bench([kernel, tuned], workloads.LAYER_2_HALF, gpu="H200")
        for kernel in (old, rung("resident"))
    )
    assert 0 < then["gpulab.ops"].microseconds < then["old"].microseconds
    assert "gpulab.ops: as it was in gpulab 0.1.0" in str(then)
    assert now["gpulab.ops"].microseconds
    assert "as it was" not in str(now)


def test_it_keeps_its_compilers_report(no_gpu):
    report = gpulab.resources(gpulab.compile(SOURCE.read_text(), name="old"))
    assert report.origin.startswith("Recorded")
    assert report.usages["old"][0].registers == 96
