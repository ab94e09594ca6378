"""Right code that a host compiler alone would read in another way than nvcc does."""

from pathlib import Path

import pytest
import torch

import gpulab

SIDES = (Path(__file__).parents[1] / "programs" / "sides.cu").read_text()


@pytest.fixture(scope="module")
def sides(program):
    return program("sides")


def results(function, count, device):
    y = torch.zeros(count, dtype=torch.int32, device=device)
    function(y)
    return y.tolist()


def test_only_device_code_has_an_architecture(sides, device):
    assert results(sides.architecture, 7, device) == [2, 12, 2, 1, 11, 1, 7]


def test_a_kernel_that_is_empty_on_this_gpu_is_a_warning(sides):
    (finding,) = gpulab.trace(sides.needs_ampere, torch.zeros(1, dtype=torch.int32)).findings
    assert (finding.kind, finding.is_warning) == ("empty-kernel", True)
    assert "newer does nothing" in finding.message
    assert "sm_80" in finding.message
    assert SIDES.split("\n")[finding.line - 1].endswith("// empty-kernel")


def test_that_kernel_runs_on_a_newer_gpu():
    y = torch.zeros(1, dtype=torch.int32)
    traced = gpulab.trace(gpulab.compile(SIDES, gpu="A100").needs_ampere, y)
    assert "empty-kernel" not in [finding.kind for finding in traced.findings]
    assert y.item() == 1


def test_host_code_may_have_an_array_of_run_time_length(sides):
    assert sides.last_of(6) == 5


def test_the_step_limit_is_not_for_host_code(sides):
    assert sides.long_reference(300) == 300 * 2**20  # Over 600 million steps.


def test_qualifiers_may_follow_the_type(sides, device):
    assert results(sides.qualifiers, 1, device) == [15]


def test_vectors_are_aggregates(program, device):
    assert results(program("aggregates").run, 6, device) == [4, 3, 6, 0, 8, 9]


def test_an_aggregate_that_a_function_returns_is_checked_when_stored(program):
    (finding, *_) = gpulab.trace(program("aggregates").run, torch.zeros(1).int()).findings
    assert (finding.kind, finding.line) == ("out-of-bounds", 17)


@pytest.mark.usefixtures("no_gpu")
def test_headers_and_names_of_what_the_emulator_lacks_cost_nothing_unless_used():
    headers = ("cufft.h", "thrust/sort.h", "cudnn.h", "device_launch_parameters.h")
    source = "".join(f"#include <{header}>\n" for header in headers)
    source += (
        "#define UNUSED thrust::sort\nint f() { int surf2Dimension = 3; return surf2Dimension; }"
    )
    assert gpulab.compile(source).f() == 3
