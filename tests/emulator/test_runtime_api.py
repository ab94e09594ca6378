"""The runtime API. The programs check themselves, and run on a GPU too where there is one."""

import pytest

import gpulab


@pytest.fixture
def api(request, program, device):
    if device.type == "cpu":
        request.getfixturevalue("no_gpu")
    return program("runtime_api")


CHECKS = [
    "properties_and_attributes_agree",
    "pitched_copies",
    "kinds_of_memory",
    "addresses_of_symbols",
    "pools_and_callbacks",
    "launches_by_address",
    "best_block_fills_the_device",
    "captured_graphs",
    "graphs_built_by_hand",
]


@pytest.mark.parametrize("name", CHECKS)
def test_no_line_of_the_program_fails(api, name):
    assert getattr(api, name)() == 0


@pytest.mark.usefixtures("no_gpu")
@pytest.mark.parametrize("name", CHECKS)
def test_the_program_traces_clean(program, name):
    assert not gpulab.trace(getattr(program("runtime_api"), name)).findings
