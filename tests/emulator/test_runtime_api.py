"""The runtime API. The programs check themselves, and run on a GPU too where there is one."""

from pathlib import Path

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
    "graphs_that_allocate",
    "complex_numbers",
]


@pytest.mark.parametrize("name", CHECKS)
def test_no_line_of_the_program_fails(api, name):
    assert getattr(api, name)() == 0


@pytest.mark.usefixtures("no_gpu")
@pytest.mark.parametrize("name", CHECKS)
def test_the_program_traces_clean(program, name):
    assert not gpulab.trace(getattr(program("runtime_api"), name)).findings


# Blocks by threads, for each size of dynamic shared memory, as an H200 gave them.
SHARED_BYTES = (0, 7000, 20000, 49152, 49153)
H200_OCCUPANCY = {
    1: [32, 28, 11, 4, 0],
    96: [21, 21, 11, 4, 0],
    200: [9, 9, 9, 4, 0],
    1024: [2, 2, 2, 2, 0],
    1025: [0, 0, 0, 0, 0],
}
# Some attributes by number, likewise: clocks, bus, L2, multiprocessors and their limits.
H200_ATTRIBUTES = {
    13: 1980000,
    16: 132,
    36: 3201000,
    37: 6016,
    38: 62914560,
    39: 2048,
    75: 9,
    81: 233472,
    97: 232448,
    106: 32,
    108: 39321600,
    109: 134217728,
    111: 1024,
}


@pytest.mark.usefixtures("no_gpu")
def test_a_played_gpu_answers_as_the_real_one():
    source = (Path(__file__).parent / "programs" / "runtime_api.cu").read_text()
    h200 = gpulab.compile(source, gpu="H200")
    for threads, blocks in H200_OCCUPANCY.items():
        assert [h200.occupancy(threads, size) for size in SHARED_BYTES] == blocks
    assert {number: h200.attribute(number) for number in H200_ATTRIBUTES} == H200_ATTRIBUTES
