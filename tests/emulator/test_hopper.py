"""wgmma and the copy engine give what PyTorch works out, here and on an H100 or H200."""

from pathlib import Path
from typing import NamedTuple

import pytest
import torch
import torch.nn.functional as F

import gpulab

SOURCE = (Path(__file__).parent / "programs" / "hopper.cu").read_text()
IMAGE_BYTES, B_START = 16_384, 8192


class Variant(NamedTuple):
    operands: torch.dtype = torch.float16
    sums: torch.dtype = torch.float32
    is_transposed: bool = False


# In the order of the kernel's cases.
VARIANTS = {
    "half": Variant(),
    "transposed": Variant(is_transposed=True),
    "bfloat16, negated, from zero": Variant(torch.bfloat16),
    "tf32": Variant(torch.float32),
    "bytes": Variant(torch.int8, torch.int32),
    "half sums": Variant(sums=torch.float16),
    "a in registers": Variant(),
}


@pytest.fixture(scope="module")
def hopper():
    return gpulab.compile(SOURCE, name="hopper", gpu="H100")


@pytest.fixture
def device(device):
    if device.type == "cuda" and torch.cuda.get_device_capability() != (9, 0):
        pytest.skip("needs Hopper")
    return device


@pytest.mark.parametrize(("guard", "major"), [("1", 9), ("__CUDA_ARCH__ >= 900", 7)])
def test_a_source_that_only_hopper_can_run_gets_an_h100(guard, major, no_gpu):
    module = gpulab.compile(f"""
        __global__ void kernel() {{
        #if {guard}
          asm volatile("cp.async.bulk.commit_group;");
        #endif
        }}
        int major_version() {{
          kernel<<<1, 1>>>();
          cudaDeviceProp device;
          cudaGetDeviceProperties(&device, 0);
          return device.major;
        }}""")
    assert module.major_version() == major


def swizzled(offsets, swizzle):
    return offsets ^ (offsets // 128 % (swizzle // 16) * 16) if swizzle else offsets


def place(image, start, matrix, swizzle, is_transposed):
    """Lays a matrix of (rows, depth) out in blocks of 8 lines, and returns its descriptor."""
    data = (matrix.T if is_transposed else matrix).contiguous().view(torch.uint8)
    width = swizzle or 16
    line, byte = torch.meshgrid(*map(torch.arange, data.shape), indexing="ij")
    down, across = 8 * width, len(data) * width  # From one block to the next.
    offsets = line // 8 * down + byte // width * across + line % 8 * width + byte % width
    image[swizzled(start + offsets, swizzle)] = data
    leading, stride = (down, across) if is_transposed and not swizzle else (across, down)
    mode = {0: 0, 128: 1, 64: -2, 32: -1}[swizzle]  # As the top two bits of a signed number.
    return (mode << 62) + (stride // 16 << 32 | leading // 16 << 16 | start // 16)


def by_thread(matrix):
    """A matrix of 64 rows as the 128 threads hold it."""
    return matrix.view(4, 2, 8, -1, 4, 2).permute(0, 2, 4, 3, 1, 5).reshape(128, -1)


def multiply(hopper, name, swizzle, draw, device):
    """Returns the sums, and what they should be."""
    variant = VARIANTS[name]
    depth, columns = 32 // variant.operands.itemsize, 64 // variant.sums.itemsize
    generator = torch.Generator().manual_seed(swizzle)
    a, b = (draw(rows, depth, generator).to(variant.operands) for rows in (64, columns))
    start = draw(64, columns, generator).to(variant.sums)
    image = torch.zeros(IMAGE_BYTES, dtype=torch.uint8)
    a_descriptor = place(image, 0, a, swizzle, variant.is_transposed)
    b_descriptor = place(image, B_START, b, swizzle, variant.is_transposed)
    if name == "a in registers":
        image[:2048] = by_thread(a).view(torch.uint8).flatten()
    sums = by_thread(start).to(device)
    number = list(VARIANTS).index(name)
    hopper.product(image.to(device), sums.view(torch.uint8), a_descriptor, b_descriptor, number)
    product = a.double() @ b.double().T
    return sums.cpu(), by_thread(-product if "negated" in name else start + product)


def whole_numbers(rows, columns, generator):
    return torch.randint(-7, 8, (rows, columns), generator=generator)


@pytest.mark.parametrize("swizzle", [0, 32, 64, 128])
@pytest.mark.parametrize("name", VARIANTS)
def test_a_product(name, swizzle, hopper, device):
    sums, expected = multiply(hopper, name, swizzle, whole_numbers, device)
    assert torch.equal(sums.double(), expected)


@pytest.mark.parametrize("device", [pytest.param("cuda", marks=pytest.mark.gpu)], indirect=True)
@pytest.mark.parametrize("name", VARIANTS)
def test_sums_have_the_gpus_last_bits(name, hopper, device):
    def noise(rows, columns, generator):
        return torch.randn(rows, columns, generator=generator) * 9

    on_the_gpu, _ = multiply(hopper, name, 128, noise, device)
    assert torch.equal(multiply(hopper, name, 128, noise, "cpu")[0], on_the_gpu)


@pytest.mark.parametrize(("row", "column"), [(3, 4), (-5, -4), (15, 32)])
@pytest.mark.parametrize(("columns", "swizzle"), [(20, 0), (8, 32), (16, 64), (32, 128)])
def test_a_box_has_zeros_outside_its_tensor(row, column, columns, swizzle, hopper, device):
    x = torch.arange(1.0, 721).view(20, 36)
    y, shown = torch.full_like(x, -1, device=device), torch.zeros(12 * columns, device=device)
    assert hopper.box(x.to(device), y, shown, row, column, columns, swizzle, False) == 0
    tile = F.pad(x, (-column, column + columns - 36, -row, row + 12 - 20))
    assert torch.equal(
        shown.cpu()[swizzled(4 * torch.arange(len(shown)), swizzle) // 4], tile.flatten()
    )
    expected = torch.full_like(x, -1)
    expected[14:, 24 : 24 + columns] = tile[:6, :12]
    assert torch.equal(y.cpu(), expected)


def test_a_box_of_tf32_is_rounded(hopper, device):
    x = 1 + torch.arange(720.0, device=device).view(20, 36) % 8 * 2**-13 + 2**-20
    shown = torch.zeros(12, 8, device=device)
    hopper.box(x, torch.zeros_like(x), shown, 0, 0, 8, 0, True)
    assert torch.equal(shown, x[:12, :8].half().float())


@pytest.mark.parametrize(
    ("columns", "swizzle", "words"),
    [(6, 0, "multiple of 16 bytes"), (16, 32, "no wider than its swizzle"), (260, 0, "1 to 256")],
)
def test_a_map_that_breaks_a_rule_is_refused(columns, swizzle, words, hopper, device, capfd):
    x = torch.zeros(20, 36, device=device)
    assert hopper.box(x, x.clone(), x.clone(), 0, 0, columns, swizzle, False) == 1
    assert device.type == "cuda" or words in "".join(capfd.readouterr())


def run_pipeline(call, mistake, device="cpu"):
    # The rows are swizzled, but each holds one value, so the order of its halves does not matter.
    x = whole_numbers(4 * 64, 1, torch.Generator().manual_seed(0)).repeat(1, 16).half()
    y = torch.zeros(8, 128, device=device)
    result = call(x.view(torch.uint8).to(device), y, mistake)
    tiles = x.view(4, 64, 16).float()
    return result, y.cpu().T, by_thread((tiles @ tiles[:, :16].mT).sum(0))


def test_a_pipeline(hopper, device):
    _, y, expected = run_pipeline(hopper.pipeline, 0, device)
    assert torch.equal(y, expected)


def trace_pipeline(hopper, mistake):
    return run_pipeline(lambda *arguments: gpulab.trace(hopper.pipeline, *arguments), mistake)[0]


def test_a_right_pipeline_traces_clean(hopper):
    trace = trace_pipeline(hopper, 0)
    assert trace.findings == []
    assert trace.counters["tensor_core_operations"] == 4 * (64 // 16) * (16 // 8)


@pytest.mark.parametrize(
    ("mistake", "mark", "kind", "words"),
    [
        (1, "never_waits_for_room", "missing-wait", "until its readers have released it"),
        (2, "expects_other_bytes", "divergent-barrier", "expects 2064 bytes"),
        (3, "expects_other_bytes", "invalid-call", "expects 2032 bytes, but its copies bring 2048"),
        (4, "uses_the_tile", "race", "read before the wait for its barrier"),
        (5, "uses_the_tile", "missing-wait", "wgmma.wait_group"),
        (6, "uses_the_tile", "missing-wait", "wgmma.wait_group"),
        (7, "replaces_the_outputs", "missing-wait", "the bulk copy on line"),
    ],
)
def test_a_mistake_is_named_on_its_line(mistake, mark, kind, words, hopper):
    (line,) = (n for n, text in enumerate(SOURCE.splitlines(), 1) if text.endswith(f"// {mark}"))
    findings = trace_pipeline(hopper, mistake).findings
    assert any(
        finding.kind == kind
        and line in (finding.line, finding.other_line)
        and words in finding.message
        for finding in findings
    ), findings


def test_sums_that_are_never_waited_for_are_never_right_by_luck(hopper):
    assert run_pipeline(hopper.pipeline, 6)[1].isnan().all()
