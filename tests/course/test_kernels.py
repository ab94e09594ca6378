"""Every kernel that the course ships."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import gpulab
from gpulab.checking.harness import function_for
from gpulab.checking.running import run_and_compare
from gpulab.course import sweeps
from gpulab.course.record import plan
from gpulab.course.rungs import RUNGS, compile_rungs
from gpulab.lessons import AvgPool, Conv, MaxPool, hopper, rung, workloads
from gpulab.measure.resources import compile_for_report
from gpulab.runtime import gpu
from gpulab.runtime.gpu import GpuLibrary
from gpulab.runtime.library import Program
from gpulab.runtime.module import Function, name_of, read_source
from gpulab.runtime.source import Source


def recorded_variants(name):
    """Each function of a rung with each of its settings, on the first problem that uses them."""
    variants = {}
    for problem, trials in plan(compile_rungs([name])).items():
        for trial in trials:
            if isinstance(trial.subject, Function) and name_of(trial.subject) == name:
                kind = (trial.subject.__name__, str(trial.settings), getattr(problem, "maps", 0))
                variants.setdefault(kind, (trial.subject, problem, trial.settings))
    return list(variants.values())


def test_each_file_is_a_rung():
    files = Path(sweeps.__file__).parent.glob("kernels/*.cu")
    assert {path.stem for path in files} == set(RUNGS)


@pytest.mark.parametrize("name", RUNGS)
def test_passes_check_at_every_slider_setting(name, device):
    if device.type == "cuda" and gpulab.default_device(rung(name)).type == "cpu":
        pytest.skip("needs another GPU")
    variants = recorded_variants(name)
    assert variants
    for function, problem, values in variants:
        report = gpulab.check(function, problem, device=device, **values)
        assert report, report


@pytest.mark.parametrize("name", RUNGS)
def test_traces_without_even_a_warning(name):
    for problem in RUNGS[name].workloads:
        report = gpulab.trace(rung(name), problem._sample())
        assert report.findings == []
        output_bytes = sum(blank.nbytes for blank in problem._sample()._blank_outputs().values())
        stored = report.counters["global_store_sectors"] * 32
        uses_the_copy_engine = "Outbox" in RUNGS[name].source  # What it moves is in no counter.
        is_counted = not (report.counters["global_atomic_requests"] or uses_the_copy_engine)
        assert stored >= output_bytes or not is_counted


def in_one_source(names):
    """Each rung, with its headers, in a namespace. Most of nvcc's time goes into CUDA's headers."""
    includes, parts = {}, []

    def written_out(text, headers):
        def replace(include):
            if include[1]:
                return written_out(headers.pop(include[1], ""), headers)
            includes[include[0]] = None
            return ""

        text = text.replace("#pragma once", "")
        return re.sub(r'^#include (?:"(.*)"|<.*>)', replace, text, flags=re.MULTILINE)

    for name in names:
        source = read_source(RUNGS[name].source)
        parts.append(f"namespace {name}_ {{\n{written_out(source.text, dict(source.headers))}}}")
    return Source("\n".join([*includes, *parts]), ())


# A current recording shows that a rung builds on its own for sm_90, with its host code.
@pytest.mark.nvcc
@pytest.mark.parametrize("architecture", [75, 80])
@pytest.mark.parametrize("is_early", [True, False])  # All their constants would exceed 64 KB.
def test_builds_with_nvcc(is_early, architecture):
    lessons = range(9) if is_early else range(9, 17)  # Lesson 17's are for Hopper alone.
    names = [name for name, each in RUNGS.items() if each.lesson in lessons]
    usages = compile_for_report(Program(in_one_source(names), (), ()), architecture)
    assert {usage.kernel.partition("_::")[0] for usage in usages} == set(names)


@pytest.mark.nvcc
def test_a_rung_with_headers_makes_a_whole_library_for_a_t4():
    library = GpuLibrary(Program(read_source(RUNGS["mma"].source), ("conv2d",), ()), 75)
    assert library.signature("conv2d").parameters[0].name == "x"


@pytest.mark.nvcc
@pytest.mark.parametrize("architecture", [75, 120])
def test_on_other_gpus_hoppers_rungs_are_left_to_the_emulator(architecture):
    program = Program(read_source(RUNGS["hopper_engine"].source), ("matmul",), ())
    with pytest.raises(gpulab.CompileError) as refusal:
        GpuLibrary(program, architecture)
    assert gpu.suggests_old_tools(refusal.value)


@pytest.mark.gpu
@pytest.mark.parametrize("tool", ["memcheck", "racecheck"])
def test_compute_sanitizer_finds_nothing(tool):
    script = Path(__file__).parent / "run_every_kernel.py"
    subprocess.run([sys.executable, script], check=True)  # A build can crash the sanitizer.
    command = ["compute-sanitizer", f"--tool={tool}", "--error-exitcode=3", sys.executable, script]
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stdout[-3000:] + run.stderr[-3000:]
    runnable = [name for name in RUNGS if gpulab.default_device(rung(name)).type == "cuda"]
    assert f"ran {len(runnable)} rungs" in run.stdout
    assert " 0 errors" in run.stdout.replace("(", " ")


def assert_right(name, problem, device):
    function = function_for(rung(name), problem)
    comparison = run_and_compare(function, problem, problem.inputs(device), {})
    assert comparison.complaint is None, f"{name} on {problem}: {comparison.complaint}"


def devices():
    return {"cpu", gpulab.default_device().type}


@settings(max_examples=25)
@given(st.data())
def test_pooling_on_random_shapes(data):
    window, stride = data.draw(st.integers(1, 5)), data.draw(st.integers(1, 3))
    padding = data.draw(st.integers(0, window // 2))
    shape = data.draw(st.tuples(st.integers(1, 3), st.integers(1, 4), *[st.integers(13, 40)] * 2))
    pool = MaxPool(shape, window=window, stride=stride, padding=padding, values="non-finite")
    dilated = pool.but(dilation=data.draw(st.integers(1, 3)))
    half = pool.but(dtype=torch.float16)
    packed = half.but(channels_last=True, channels=8 * shape[1])
    cases = [
        *((name, dilated) for name in ("naive", "flat", "grid_stride", "fast_path", "templated")),
        ("read_only", dilated.but(dtype=torch.float64)),
        *((name, half) for name in ("half_direct", "half_staged", "halo")),
        ("half_pairs", half.but(window=2, stride=2, padding=0, width=shape[3] // 4 * 4)),
        ("nhwc", half.but(channels_last=True)),
        ("wide_loads", packed),
    ]
    if window in (2, 3):
        average = AvgPool(**vars(packed))
        cases += [
            ("wide_unrolled", each) for each in (packed, average, average.but(dtype=pool.dtype))
        ]
    for name, problem in cases:
        for device in devices():
            assert_right(name, problem, device)


@settings(max_examples=15)
@given(st.data())
def test_convolution_on_random_shapes(data):
    shape = data.draw(st.tuples(st.integers(1, 2), st.integers(1, 5), *[st.integers(8, 30)] * 2))
    conv = Conv(shape, maps=data.draw(st.integers(1, 20)), window=data.draw(st.integers(1, 8)))
    for device in devices():
        for name in ("direct", "im2col", "implicit"):
            assert_right(name, conv, device)
        for name in ("wmma_gather", "wmma_warps", "wmma_staged", "mma"):
            assert_right(name, conv.but(precision="half"), device)


@settings(max_examples=15)
@given(st.data())
def test_the_kernels_for_few_channels_on_random_shapes(data):
    sides = (st.integers(7, 45), st.integers(7, 54))
    shape = data.draw(st.tuples(st.integers(1, 4), st.integers(1, 4), *sides))
    conv = Conv(shape, maps=data.draw(st.integers(1, 20)), window=7, precision="half")
    for device in devices():
        for name in ("quads", "resident", "wide_stores", "rolling", "overlapped", "filled"):
            assert_right(name, conv, device)


@settings(max_examples=8)
@given(st.data())
def test_hoppers_convolution_on_random_shapes(data):
    channels, maps = (8 * data.draw(st.integers(1, 18)) for _ in range(2))
    window, stride = data.draw(st.integers(1, 3)), data.draw(st.integers(1, 2))
    batch, height, width = data.draw(st.tuples(st.integers(1, 4), *[st.integers(3, 9)] * 2))
    layer = hopper.LAYER.but(
        shape=(batch, channels, height, width), maps=maps, window=window, stride=stride
    )
    for device in {"cpu", gpulab.default_device(rung("hopper_conv")).type}:
        assert_right("hopper_conv", layer.but(padding=data.draw(st.integers(0, 2))), device)


@pytest.mark.parametrize("name", ["resident", "wide_stores", "rolling", "overlapped", "filled"])
def test_a_block_goes_on_to_further_bands(name, device):
    blocks = 200 if device.type == "cuda" else 8
    for layer in workloads.LAYERS:
        problem = layer.but(batch=blocks, height=32, width=20, values="random")
        inputs, settings = problem.inputs(device), {"blocks_per_sm": 1}
        assert run_and_compare(rung(name).conv2d, problem, inputs, settings).complaint is None


def test_im2col_goes_through_a_batch_in_parts(device):
    assert_right("im2col", Conv((253, 2, 4, 5), maps=3, window=3), device)


def test_an_average_of_large_halves_does_not_overflow(device):
    x = torch.full((1, 2, 2, 8), 60000, dtype=torch.float16, device=device)
    y = torch.zeros_like(x[:, :1, :1])
    rung("wide_unrolled").avg_pool2d(x, y, 1, 8, 2, 2, 1, 1, window=2, stride=2, padding=0)
    assert y.flatten().tolist() == [60000] * 8
