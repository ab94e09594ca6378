"""A trace finds each missing wait of the host and between streams, and only those."""

from pathlib import Path

import pytest

import gpulab

LINES = (Path(__file__).parent / "programs" / "waits.cu").read_text().splitlines()

EARLY_ON_THE_HOST = [
    "read_a_copy",
    "read_managed_memory",
    "fill_a_vector",
    "read_a_managed_variable",
    "wait_for_the_wrong_stream",
    "wait_for_too_early_an_event",
    "overwrite_a_source",
    "read_registered_memory",
    "copy_in_another_stream",
    "leave_a_non_blocking_stream",
    "free_in_another_stream",
]
EARLY_IN_A_KERNEL = ["launch_in_another_stream", "make_the_stream_afterwards", "leave_out_an_edge"]
WITH_A_WAIT = [
    (name, (True,))
    for name in (
        *EARLY_ON_THE_HOST,
        *EARLY_IN_A_KERNEL,
        "time_a_kernel",
        "upload_for_a_non_blocking_stream",
    )
]
RIGHT = [
    *WITH_A_WAIT,
    ("pageable_copies", ()),
    ("streams_that_share_without_conflict", ()),
    ("double_buffering", ()),
    ("hundreds_of_streams", ()),
    ("a_copy_waits_for_the_kernel", ()),
]


def line_of(function, mark):
    start = next(number for number, line in enumerate(LINES) if f" {function}(" in line)
    return next(n + 1 for n in range(start, len(LINES)) if f"// {mark}" in LINES[n])


@pytest.fixture
def findings(program, no_gpu):
    return lambda name, *arguments: (
        gpulab.trace(getattr(program("waits"), name), *arguments).findings
    )


@pytest.mark.parametrize("name", EARLY_ON_THE_HOST + EARLY_IN_A_KERNEL)
def test_the_finding_names_both_lines(findings, name):
    (finding,) = findings(name, False)
    early = line_of(name, "early") if name in EARLY_ON_THE_HOST else line_of("copy", "copies")
    late = line_of(name, "late")
    assert (finding.kind, finding.line, finding.other_line) == ("missing-wait", early, late)
    assert f"on line {late} may still be" in finding.message
    assert not finding.is_warning


def test_the_time_of_an_event_that_nobody_waited_for(findings):
    (finding,) = findings("time_a_kernel", False)
    assert (finding.kind, finding.line) == ("missing-wait", line_of("time_a_kernel", "early"))
    assert "cudaEventSynchronize" in finding.message


def test_the_last_bytes_of_a_pageable_upload_are_a_warning(findings):
    (finding,) = findings("upload_for_a_non_blocking_stream", False)
    assert (finding.kind, finding.is_warning) == ("missing-wait", True)


@pytest.mark.parametrize(("name", "arguments"), RIGHT)
def test_right_programs_trace_clean(findings, name, arguments):
    assert not findings(name, *arguments)


@pytest.mark.parametrize(("name", "arguments"), RIGHT)
def test_right_programs_are_right(request, program, device, name, arguments):
    if device.type == "cpu":
        request.getfixturevalue("no_gpu")
    assert getattr(program("waits"), name)(*arguments) == 4
