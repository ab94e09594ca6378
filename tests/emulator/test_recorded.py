"""The programs in programs/recorded give the bytes here that they gave on an H200.

`programs/recorded/record.sh` makes their .txt files again.
"""

from pathlib import Path

import numpy as np
import pytest
import torch

import gpulab

FOLDER = Path(__file__).parent / "programs" / "recorded"
NAMES = sorted(path.stem for path in FOLDER.glob("*.cu"))


def compiled(name, monkeypatch):
    with monkeypatch.context() as inside:
        inside.chdir(FOLDER)
        return gpulab.compile(Path(f"{name}.cu").read_text(), ["main"], name=name, gpu="H200")


def rows_of(path):
    return [line.split("\t") for line in path.read_text().splitlines()]


def differences(name):
    """Returns the rows of the file in the working folder that differ from the recorded ones."""
    found = []
    pairs = zip(rows_of(Path(f"{name}.txt")), rows_of(FOLDER / f"{name}.txt"), strict=True)
    for (_, _, text), (label, error, recorded_text) in pairs:
        values, recorded = np.array(text.split()), np.array(recorded_text.split())
        if float(error):
            values, recorded = values.astype(float), recorded.astype(float)
            agree = np.isclose(values, recorded, rtol=float(error), atol=0, equal_nan=True)
        else:
            agree = values == recorded
        wrong = [f"thread {i}: {values[i]}, not {recorded[i]}" for i in np.flatnonzero(~agree)]
        if wrong:
            found.append(f"{label} ({len(wrong)} wrong): {'; '.join(wrong[:4])}")
    return found


@pytest.mark.parametrize("name", NAMES)
def test_the_emulator_gives_the_recorded_bytes(name, no_gpu, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert compiled(name, monkeypatch).main() == 0
    assert differences(name) == []


@pytest.mark.parametrize("name", NAMES)
def test_a_trace_finds_nothing_but_the_wide_shifts(name, no_gpu, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    findings = gpulab.trace(compiled(name, monkeypatch).main).findings
    assert [finding for finding in findings if finding.kind != "undefined-shift"] == []
    assert bool(findings) == (name == "intrinsics")


@pytest.mark.gpu
@pytest.mark.parametrize("name", NAMES)
def test_the_recordings_are_current(name, tmp_path, monkeypatch):
    if torch.cuda.get_device_capability() != (9, 0):
        pytest.skip("the recordings are of compute capability 9.0")
    monkeypatch.chdir(tmp_path)
    assert compiled(name, monkeypatch).main() == 0
    assert differences(name) == []
