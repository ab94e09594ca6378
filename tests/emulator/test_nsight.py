"""The counters against the hardware's. nsight.py has the calls, and remakes the figures."""

import json
import runpy
from pathlib import Path

import pytest

import gpulab
from gpulab.runtime.module import program_of

NSIGHT = runpy.run_path(str(Path(__file__).with_name("nsight.py")))


@pytest.mark.skipif(not NSIGHT["DATA"].exists(), reason="run tests/emulator/nsight.py on a GPU")
def test_counters_are_nsight_computes():
    cases = json.loads(NSIGHT["DATA"].read_text())["cases"]
    for name, function, arguments in NSIGHT["calls"]():
        counters = gpulab.trace(function, **arguments).counters
        ours = {each: counters[each] for each in NSIGHT["METRICS"]}
        assert {"source": program_of(function).source.fingerprint, **ours} == cases[name], name
