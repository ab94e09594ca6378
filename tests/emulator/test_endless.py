"""Code that never ends is reported, and yields to Interrupt, with its line."""

import os
import signal
import threading
import time
from pathlib import Path

import pytest
import torch

import gpulab
from gpulab.emulator.tracing.tables import Level
from gpulab.runtime import emulated
from gpulab.runtime.module import traced_call

pytestmark = pytest.mark.usefixtures("no_gpu")

LINES = (Path(__file__).parent / "programs" / "endless.cu").read_text().splitlines()

# In the order of `which` in endless.cu.
IN_KERNELS = [
    *("empty", "empty_for", "spin", "barrier", "shuffle", "atomic", "wmma", "half_maths"),
    *("memcpy", "printf", "fence", "converge"),
]
ON_THE_HOST = [
    *("host_empty", "host_printf", "host_stderr", "host_memset", "small_allocations"),
    *("large_allocations", "events", "refused_launches"),
]
CASES = [*IN_KERNELS, *ON_THE_HOST, "launches", "sleep", "many_launches", "harmless"]


@pytest.fixture
def limits():
    limits = emulated.machine().limits
    before = limits.cpu_seconds, limits.allocated_bytes
    limits.allocated_bytes = 2**26
    yield limits
    limits.cpu_seconds, limits.allocated_bytes = before


@pytest.fixture(scope="module")
def run(program):
    function = program("endless").run

    def run(case, threads=1024, level=Level.OFF):
        arguments = (torch.zeros(8192), torch.zeros(256).half(), CASES.index(case), threads)
        if level == Level.OFF:
            return function(*arguments)
        return traced_call(function, arguments, {}, level)[0]

    run("harmless")
    return run


def case_on(line):
    return LINES[line - 1].rpartition("// ")[2]


@pytest.mark.parametrize("level", [Level.OFF, Level.COUNTERS], ids=["plain", "traced"])
@pytest.mark.parametrize(
    ("case", "threads"),
    [(case, 1024) for case in IN_KERNELS + ON_THE_HOST]
    + [(case, 1) for case in IN_KERNELS if case != "wmma"],
)
def test_an_endless_loop_is_reported_on_its_line(run, limits, case, threads, level):
    limits.cpu_seconds = 0.2
    if level == Level.OFF:
        with pytest.raises(gpulab.KernelError) as error:
            run(case, threads)
        report = error.value
    else:
        findings = run(case, threads, level).findings
        report = [finding for finding in findings if not finding.is_warning][-1]
    assert (report.kind, case_on(report.line)) == ("endless-loop", case)

    limits.cpu_seconds = 6
    run("harmless")


@pytest.mark.parametrize("level", [Level.OFF, Level.COUNTERS], ids=["plain", "traced"])
@pytest.mark.parametrize(
    "case", ["empty", "spin", "wmma", "printf", "host_empty", "host_stderr", "launches", "sleep"]
)
def test_an_interrupt_names_the_line(run, case, level):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.

    def interrupt_once_running():
        while signal.getitimer(signal.ITIMER_PROF) == (0, 0):  # It ticks only during a call.
            time.sleep(0.01)
        clock = time.monotonic if case == "sleep" else time.process_time
        start = clock()
        while clock() < start + 0.3:  # Until every thread has reached its loop.
            time.sleep(0.01)
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=interrupt_once_running, daemon=True).start()
    with pytest.raises(KeyboardInterrupt) as interrupt:
        run(case, level=level)
    line = interrupt.value.line
    assert case_on(line) == case or (case, case_on(line)) == ("launches", "brief")
    (shown,) = interrupt.value._render_traceback_()
    assert shown.startswith("KeyboardInterrupt: run was interrupted")
    assert f"on line {line}\n" in shown
    run("harmless")


def test_an_empty_loop_is_reported_in_a_thread_that_is_not_the_main_one(run, limits):
    limits.cpu_seconds = 0.1
    traces = []
    thread = threading.Thread(target=lambda: traces.append(run("empty", level=Level.FINDINGS)))
    thread.start()
    thread.join()
    assert case_on(traces[0].findings[0].line) == "empty"


def test_a_trace_that_runs_out_of_clock_names_the_barrier(run, limits):
    limits.cpu_seconds = 600
    (finding,) = run("barrier", 1, Level.FINDINGS).findings
    assert "has synchronised" in finding.message
    assert case_on(finding.line) == "barrier"


def test_a_check_reports_an_endless_loop_of_launches(run, limits):
    limits.cpu_seconds = 0.2
    (finding,) = run("launches", 1, Level.FINDINGS).findings
    assert (finding.kind, case_on(finding.line)) == ("endless-loop", "launches")


def test_a_trace_counts_all_launches_and_keeps_the_first(run):
    traced = run("many_launches", 1, Level.COUNTERS)
    assert traced.findings == []
    assert len(traced.tables.launches) == 4097
    assert len(traced.tables.buffers) <= 2 * 4097
    assert max(site.requests for site in traced.tables.sites) == 10000


def test_a_call_leaves_no_timer_running(run):
    run("harmless")
    assert signal.getitimer(signal.ITIMER_PROF) == (0, 0)
