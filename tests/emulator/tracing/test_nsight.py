"""The counters against the hardware's. nsight.py has the calls, and remakes the figures."""

import json
import operator
import runpy
from pathlib import Path

import gpulab
from gpulab.runtime.module import program_of

NSIGHT = runpy.run_path(str(Path(__file__).with_name("nsight.py")))
LOADS, STORES = "shared_load_wavefronts", "shared_store_wavefronts"


def nearly(ours, theirs):
    return ours <= theirs <= 1.01 * ours


# Every other count is exact. docs/tracing.md explains these.
INEXACT = {
    # nvcc merges four neighbouring loads into one, or lifts loads out of a loop.
    **{(name, LOADS): operator.gt for name in ("im2col", "implicit", "quads")},
    # The hardware adds a few, and not the same number in each run.
    ("implicit", STORES): nearly,
    # A trace leaves out what WMMA's own calls move.
    **{
        (name, each): operator.lt
        for name in ("wmma_gather", "wmma_staged")
        for each in (LOADS, STORES)
    },
}


def test_counters_are_nsight_computes():
    cases = json.loads(NSIGHT["DATA"].read_text())["cases"]
    calls = NSIGHT["calls"]()
    assert [name for name, _, _ in calls] == list(cases), "run nsight.py on a GPU"
    for name, function, arguments in calls:
        assert program_of(function).source.fingerprint == cases[name]["source"], name
        counters = gpulab.trace(function, **arguments).counters
        for each in NSIGHT["METRICS"]:
            agree = INEXACT.get((name.split()[0], each), operator.eq)
            assert agree(counters[each], cases[name][each]), (name, each)
