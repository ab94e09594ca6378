"""The surveys under data/surveys/, which stand in where there is no H100 or H200."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from gpulab.course.survey import measuring
from gpulab.course.survey.results import FORMAT, Setting, Survey
from gpulab.folders import DATA
from gpulab.measure import recordings
from gpulab.ops.plan import Target
from gpulab.runtime.module import default_device

FOLDER = DATA / "surveys"
COMMAND = "gpulab bench --networks --json"


def is_live() -> bool:
    device = default_device()
    return device.type == "cuda" and Target.of(device).wgmma


def survey_of(name: str) -> Survey:
    """One network at the usual setting: measured on Hopper, and else as recorded on the H200."""
    names = measuring.select([name])
    if len(names) > 1:
        raise ValueError(f"{name!r} names several networks: {', '.join(names)}")
    if is_live():
        return measuring.run(names, Setting(), verbose=False)
    survey = load(FOLDER / f"{recordings.LESSONS_GPU}.json")
    return replace(survey, networks=tuple(one for one in survey.networks if one.name in names))


def load(path: Path) -> Survey:
    survey = recordings.read_versioned(
        path, Survey.from_fields, FORMAT, kind="survey", command=COMMAND
    )
    if survey is None:
        raise recordings.RecordingError(f"there is no survey {path}: `{COMMAND}` makes one")
    return survey
