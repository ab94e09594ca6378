"""The operators among the rest of PyTorch, and their commands."""

import dataclasses
import json
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F

from gpulab import cli, ops
from gpulab.checking.comparison import compare
from gpulab.course import operator_workloads
from gpulab.measure.resources import compile_for_report
from gpulab.ops import convolution, pooling
from gpulab.ops.convolution import gradients
from gpulab.ops.plan import HOPPER, KERNEL_FILES, Target
from gpulab.runtime import toolchain
from gpulab.runtime.gpu import GpuLibrary

GEOMETRY = ([3, 3], [2, 2], [1, 1, 1, 1], [1, 1], False)


def network(library, x, weight, bias):
    hidden = library.max_pool2d(library.conv2d(x, weight, bias, padding=1), 3, 2, 1)
    return library.avg_pool2d(hidden, 2)


@pytest.fixture
def tensors(noise, device):
    """Small whole numbers, which tensor cores multiply exactly."""
    shapes = ((2, 3, 12, 12), (4, 3, 3, 3), (4,))
    return [noise(shape, device=device, seed=seed).round() for seed, shape in enumerate(shapes)]


@pytest.mark.parametrize("last", [False, True])
def test_opcheck(last, tensors):
    layout = torch.channels_last if last else torch.contiguous_format
    x, weight, bias = tensors
    x = x.contiguous(memory_format=layout)
    torch.library.opcheck(torch.ops.gpulab.pool2d, (x, *GEOMETRY, False, True, 0))
    torch.library.opcheck(torch.ops.gpulab.conv2d_relu_pool, (x, weight, bias, True, [2, 2], False))
    backward = (ops.avg_pool2d(x, 3, 2, 1), None, list(x.shape), last, *GEOMETRY, True, True, 0)
    torch.library.opcheck(torch.ops.gpulab.pool2d_backward, backward)
    x, weight, bias = (tensor.requires_grad_() for tensor in (x, weight, bias))
    torch.library.opcheck(torch.ops.gpulab.pool2d, (x, *GEOMETRY, True, True, 0))
    torch.library.opcheck(torch.ops.gpulab.max_pool2d_with_indices, (x, *GEOMETRY))
    options = ([1, 1], [1, 1, 1, 1], [1, 1], 1, False)
    torch.library.opcheck(torch.ops.gpulab.conv2d, (x, weight, bias, *options))


@pytest.mark.parametrize("dynamic", [False, True])
def test_compiles_as_one_graph_with_gradients(dynamic, tensors, device):
    backend = "inductor" if device.type == "cuda" else "aot_eager"
    ours = torch.compile(network, fullgraph=True, dynamic=dynamic, backend=backend)
    exact = [tensor.cpu().double().requires_grad_() for tensor in tensors]
    y, expected = ours(ops, *(tensor.requires_grad_() for tensor in tensors)), network(F, *exact)
    y.sum().backward()
    expected.sum().backward()
    assert torch.equal(y.cpu().double(), expected)
    for mine, theirs in zip(tensors, exact, strict=True):
        assert torch.equal(mine.grad.cpu().double(), theirs.grad)


def test_fusion_compiles_and_has_no_gradient(tensors):
    fused = torch.compile(ops.conv2d_relu_pool, fullgraph=True, backend="aot_eager")
    expected = F.max_pool2d(F.conv2d(*(tensor.double() for tensor in tensors)).relu(), 2)
    assert torch.equal(fused(*tensors, pool=2).double(), expected)
    with pytest.raises(RuntimeError, match="no autograd formula"):
        ops.conv2d_relu_pool(tensors[0].requires_grad_(), tensors[1], pool=2).sum().backward()


def test_shapes_on_the_meta_device():
    shapes = ((2, 3, 12, 12), (4, 3, 3, 3), (4,))
    y = network(ops, *(torch.empty(shape, device="meta") for shape in shapes))
    assert y.shape == (2, 4, 3, 3)


@pytest.mark.parametrize("device", [pytest.param(torch.device("cuda"), marks=pytest.mark.gpu)])
class TestOnTheGpu:
    def test_runs_on_the_current_stream(self, tensors):
        x, *rest = tensors
        expected, late = network(ops, x, *rest), torch.zeros_like(x)
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()):
            torch.cuda._sleep(50_000_000)
            assert torch.equal(network(ops, late.copy_(x), *rest), expected)

    def test_replays_from_a_graph(self, tensors):
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            y = network(ops, *tensors)
        tensors[0].neg_()
        graph.replay()
        assert torch.equal(y.double(), network(F, *(tensor.double() for tensor in tensors)))

    def test_a_chain_of_early_launches_keeps_its_order(self, noise, device):
        ours = theirs = noise((64, 16, 64, 64), device=device)
        for _ in range(30):
            ours = ops.max_pool2d(ours, 3, 1, 1)
        for _ in range(30):
            theirs = F.max_pool2d(theirs, 3, 1, 1)
        assert torch.equal(ours, theirs)

    def test_allocates_only_its_result(self, noise, device):
        x, weight = noise((64, 4, 40, 40), device=device), noise((16, 4, 7, 7), device=device)
        for call in (
            lambda: ops.max_pool2d(x, 2),
            lambda: ops.avg_pool2d(x, 2),
            lambda: ops.conv2d(x, weight),
            lambda: ops.conv2d_relu_pool(x, weight, pool=4),
        ):
            torch.cuda.reset_peak_memory_stats()
            before = torch.cuda.memory_allocated()
            size = call().nbytes
            assert torch.cuda.max_memory_allocated() - before < size + x.nbytes

    @pytest.mark.parametrize("tool", ["memcheck", "racecheck"])
    def test_compute_sanitizer_finds_nothing(self, tool, device):
        script = Path(__file__).parent / "run_every_strategy.py"
        subprocess.run([sys.executable, script], check=True)  # A build can crash the sanitizer.
        command = [
            "compute-sanitizer",
            f"--tool={tool}",
            "--error-exitcode=3",
            sys.executable,
            script,
        ]
        run = subprocess.run(command, capture_output=True, text=True, check=False)
        assert run.returncode == 0, run.stdout[-3000:] + run.stderr[-3000:]
        lacks_wgmma = torch.cuda.get_device_capability() != (9, 0)
        assert f"ran {len(KERNEL_FILES) - lacks_wgmma} strategies" in run.stdout

    def test_bench_prints_json(self, capsys, device):
        assert cli.main(["bench", "--classes", "--json", "512×256×13×13"]) == 0
        (row,) = json.loads(capsys.readouterr().out)["rows"]
        assert row["correct"]
        assert min(row["ours"], row["eager"], row["compiled"]) > 0


@pytest.mark.parametrize(
    "workload", operator_workloads.HEADLINE, ids=lambda workload: workload.name
)
def test_the_benchmarks_plans_are_right_on_one_image(workload, device):
    problem = workload.problem.but(batch=1)
    if problem.operation != "conv2d" and not problem.channels_last:
        problem = problem.but(channels=2)
    inputs = problem.inputs(device)
    y = operator_workloads.solve_with_ops(problem, inputs)
    assert compare(problem._for_peers(), inputs, {"y": y}).complaint is None


@pytest.mark.nvcc
@pytest.mark.parametrize(
    "target", [Target(75, 65_536), Target(80, 166_912), Target(90, 232_448)], ids=str
)
def test_every_kernel_builds_with_nvcc(target):
    images = torch.empty(1, 8, 40, 40, dtype=torch.bfloat16, memory_format=torch.channels_last)
    pool = pooling.launches.describe(images, pooling.arguments.max_options(3, 1, 1, 1, False))
    x, weight = torch.empty(1, 4, 40, 40), torch.empty(16, 4, 7, 7)
    in_half, in_tf32 = (
        convolution.launches.describe(x, weight, None, convolution.arguments.Options(half=half))
        for half in (True, False)
    )

    def layer(**sizes):
        window = {
            "rows": in_half.rows._replace(window=3),
            "columns": in_half.columns._replace(window=3),
        }
        return dataclasses.replace(
            in_half, dtype=torch.float16, channels_last=True, **window, **sizes
        )

    plans = [
        pooling.planner.choose(pool, target),
        pooling.planner.teams(pool, target),
        pooling.planner.with_indices(pool, target),
        pooling.planner.backward(pool, target),
        pooling.planner.staged(pool, target, pooling.planner.Tile(height=8, width=1)),
        convolution.planner.choose(in_half, target),
        convolution.planner.gather(in_tf32, target),
        convolution.layouts.transposition(x, 4, 1600, target),
        convolution.planner.choose(layer(channels=1, maps=1, groups=64), target),
        convolution.planner.choose(
            dataclasses.replace(in_half, channels=1, maps=1, groups=4), target
        ),
        convolution.planner.choose(layer(channels=8, maps=8, groups=8), target),
        convolution.mma_tiles.plan(layer(channels=256, maps=256), target),
        convolution.planes_tiles.plan(layer(channels=256, maps=256), target),
        gradients.planner.for_input(layer(), target),
        gradients.planner.for_weights(layer(), target),
    ]
    expected = set(KERNEL_FILES) - {"conv_wgmma"}
    assert {plan.strategy for plan in plans} == expected
    if target.architecture == 90:
        plans.insert(0, convolution.wgmma_tiles.plan(layer(channels=256, maps=256), target))
    # A whole library costs four times as much as its device code. Before sm_90, the host code
    # differs only in how it launches, which all kernels share.
    whole_libraries = {75: 1, 80: 0, 90: len(plans)}[target.architecture]
    for plan in plans[:whole_libraries]:
        assert GpuLibrary(plan.program, target.architecture).path.exists()
    for plan in plans[whole_libraries:]:
        assert compile_for_report(plan.program, target.architecture)


@pytest.mark.nvcc
def test_the_widest_wgmma_tiles_neither_spill_nor_wait_for_each_product(tmp_path):
    x, weight = torch.empty(8, 256, 14, 14).half(), torch.empty(256, 256, 3, 3).half()
    conv = convolution.launches.describe(x, weight, None, convolution.arguments.Options())
    tiles = convolution.wgmma_tiles.candidates(conv, HOPPER)
    for tile in {tile.pixels: tile for tile in tiles if tile.resident_blocks == 1}.values():
        program = convolution.wgmma_tiles.plan(conv, HOPPER, tile).program
        command = [toolchain.find_nvcc().path, toolchain.target_flag(90, program.source.texts)]
        command += ["-std=c++17", "--cubin", "--resource-usage", *program.flags]
        command += [KERNEL_FILES["conv_wgmma"], "-o", tmp_path / "kernel"]
        log = subprocess.check_output(command, stderr=subprocess.STDOUT, text=True)
        assert " 0 bytes spill stores" in log, tile
        assert "serialized" not in log, tile


def test_the_pool_command(capsys):
    flags = "--batch 2 --channels 3 --size 9 11 --window 3 2 --stride 2 --pads 1 0 0 1"
    assert cli.main(["pool", *flags.split(), "--mode", "AVG", "--init", "integers"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert lines[0] == "input   lengths [2, 3, 9, 11], strides [297, 1, 33, 3]"
    assert lines[1] == "output  lengths [2, 3, 4, 6], strides [72, 1, 18, 3]"
    assert "1 blocks of" in lines[2]
    assert ("GB/s" in lines[3]) == torch.cuda.is_available()
    assert lines[4].startswith("verify  passed")


def test_the_pool_command_can_fail(capsys, monkeypatch):
    monkeypatch.setattr(ops, "max_pool2d", lambda x, *_: F.avg_pool2d(x, 3, 2))
    assert cli.main(["pool", "--batch", "1", "--channels", "8", "--no-time"]) == 1
    assert "verify  FAILED" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("pool --pads 2 0 0 0", "padding must be at most half"),
        ("pool --size 1 2 3", "--size must be one integer or two"),
        ("pool --batch 0", "must be positive"),
        ("pool --batch 100000", "lower --batch"),
        ("pool --mode avg --dilation 2", "no --dilation"),
        ("bench nothing", "no workload has 'nothing'"),
        ("bench", "benchmarking needs a GPU"),
    ],
)
def test_a_bad_command_gets_one_line(command, words, capsys, no_gpu):
    assert cli.main(command.split()) == 1
    assert words in capsys.readouterr().err
