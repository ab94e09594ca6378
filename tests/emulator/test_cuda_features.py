"""Each test runs on the emulator and on a GPU, so the GPU vouches for what is expected here."""

import itertools
import math

import pytest
import torch

import gpulab


def integers(*shape, device):
    return torch.zeros(shape, dtype=torch.int32, device=device)


def noise(*shape, dtype=torch.float32, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed)).to(dtype)


def assert_same(actual, expected):
    torch.testing.assert_close(actual.cpu(), expected, rtol=0, atol=0, equal_nan=True)


def test_three_dimensional_grids_and_blocks(program, device):
    y = integers(24 * 210, 6, device=device)
    program("threads").coordinates(y)
    assert y.tolist() == [list(each) for each in itertools.product(*map(range, (4, 3, 2, 7, 6, 5)))]


def test_tiled_product_with_full_blocks(program, device):
    a, b = noise(37, 70, dtype=torch.float64), noise(70, 45, dtype=torch.float64, seed=1)
    c = torch.empty(37, 45, dtype=torch.float64, device=device)
    program("threads").matmul(a.to(device), b.to(device), c, 37, 45, 70)
    torch.testing.assert_close(c.cpu(), a @ b)


def test_scan_in_dynamic_shared_memory(program, device):
    values = torch.arange(300, dtype=torch.int32).view(3, 100)
    result = values.to(device, copy=True)
    program("threads").scan_rows(result, 3, 100)
    assert_same(result, values.cumsum(1).int())


def test_warp_synchronous_reduction(program, device):
    y = integers(1, device=device)
    program("threads").warp_synchronous_sum(torch.arange(64, device=device).int() ** 2, y)
    assert y.item() == sum(i * i for i in range(64))


def test_counting_barriers(program, device):
    y = integers(4, device=device)
    program("threads").counting_barriers(y)
    assert y.tolist() == [32, 1, 0, 0]


def test_a_spinning_thread_sees_a_later_one_write(program, device):
    y = integers(1, device=device)
    program("threads").spin(y)
    assert y.item() == 42


def test_shared_memory_past_48_kb_must_be_asked_for(program, device):
    y = integers(1, device=device)
    with pytest.raises(gpulab.KernelError) as error:
        program("threads").large_shared(y, 16_000, False)
    assert error.value.kind == "invalid-launch"
    program("threads").large_shared(y, 15_000, True)
    assert y.item() == 15_000


@pytest.mark.parametrize(("operand", "width"), [(1, 32), (5, 8), (16, 32), (9, 8), (0, 1)])
def test_shuffles(program, device, operand, width):
    x = noise(64, dtype=torch.float64)
    y = torch.empty(4, 64, dtype=torch.float64, device=device)
    program("warps").shuffles(x.to(device), y, operand, width)
    lane = torch.arange(64)
    place, first = lane % width, lane // width * width
    sources = [
        first + operand % width,
        torch.where(place >= operand, lane - operand, lane),
        torch.where(place + operand < width, lane + operand, lane),
        torch.where(lane ^ operand < first + width, lane ^ operand, lane),
    ]
    assert_same(y, x[torch.stack(sources)])


def test_votes_and_partial_masks(program, device):
    y = torch.empty(5, 32, dtype=torch.int64, device=device)
    program("warps").votes(y)
    assert y.tolist() == [
        [0x49249249] * 32,
        [1] * 32,
        [0xFF << lane // 8 * 8 for lane in range(32)],
        [3] * 12 + [20] * 20,
        [0, 0xAAAAAAAA] * 16,
    ]


def test_atomics(program, device):
    x = (noise(500) * 100).int()
    bins, extremes = integers(8, device=device), integers(5, device=device)
    total, halves = torch.zeros(1, device=device), torch.zeros(2, device=device).half()
    wrapped = integers(1, device=device)
    program("warps").atomics(
        x.to(device), bins, extremes, total, halves, wrapped.view(torch.uint32), 500
    )
    parity = list(itertools.accumulate(x.tolist(), lambda a, b: a ^ b))[-1]
    assert bins.tolist() == torch.bincount(x & 7).tolist()
    assert extremes.tolist() == [x.min(), x.max(), parity, -x.sum(), 1000]
    assert (total.item(), halves.tolist(), wrapped.item()) == (x.sum(), [500, -1000], 500 % 7)


def test_device_maths(program, device):
    x = torch.arange(1, 25) / 8
    y = torch.empty(15, 24, device=device)
    program("numbers").maths(x.to(device), y, 24)
    a = x.double()
    expected = [
        *(a.exp(), a.log(), a.rsqrt(), a**1.5, a.sin(), a.cos(), a.tanh(), a.erf(), 1 / a),
        *((a - 1).clamp(0, 1), a.clamp(min=1), (a * math.pi).sin(), (a * 4).round(), (-a).floor()),
        torch.special.ndtr(a),
    ]
    torch.testing.assert_close(y.cpu().double(), torch.stack(expected), rtol=1e-5, atol=1e-6)


def test_integer_intrinsics(program, device):
    values = [0, 1, 6, 0x80000000, 0x12345678, 0xFFFFFFFF]
    y = torch.empty(7, len(values), dtype=torch.int64, device=device)
    program("numbers").bits(torch.tensor(values, dtype=torch.uint32).to(device), y, len(values))
    assert y.T.tolist() == [
        [
            *(a.bit_count(), 32 - a.bit_length(), (a & -a).bit_length(), int(f"{a:032b}"[::-1], 2)),
            *(a * 12345 >> 32, int.from_bytes(a.to_bytes(4, "big"), "little"), (1 << 32 | a) >> 4),
        ]
        for a in values
    ]


def test_vector_types(program, device):
    x = noise(9, 4)
    y = torch.empty(9, 2, device=device)
    program("numbers").vectors(x.to(device), y, 9)
    assert_same(y, torch.stack([x[:, 0] + x[:, 1], x[:, 2] * x[:, 3]], dim=1))
    assert program("numbers").vector_layouts() == 1


def test_rounding_at_every_half_and_between_them(program, device):
    every_half = torch.arange(-(2**15), 2**15).short().view(torch.float16).float()
    ties = (every_half + every_half.roll(1)) / 2
    any_float = torch.randint(-(2**31), 2**31, (2**16,), generator=torch.manual_seed(0)).int()
    x = torch.cat([every_half, ties, ties.nextafter(every_half), any_float.view(torch.float32)])
    x[0], x[1] = 65519.9, 65520  # The last that is finite as a half, and the first that is not.
    y, z, back = (
        torch.empty_like(x, dtype=dtype, device=device)
        for dtype in (torch.float16, torch.bfloat16, torch.float32)
    )
    program("numbers").rounding(x.to(device), y, z, back, len(x))
    assert_same(y, x.half())
    assert_same(z, x.bfloat16())
    assert_same(back, x.half().float())


def half_operands():
    left, right = (noise(64, seed=seed).mul(30).half() for seed in (1, 2))
    left[:3] = torch.tensor([math.nan, math.inf, 60000])
    right[2:4] = torch.tensor([60000, math.nan])
    return left, right


def test_half_arithmetic_rounds_after_each_operation(program, device):
    left, right = half_operands()
    y = torch.empty(13, 64, dtype=torch.float16, device=device)
    program("numbers").halves(left.to(device), right.to(device), y, 64)
    a, b = left.double(), right.double()
    expected = [
        *(a + b, a + b, a - b, a * b, -a, a * b + a, a.fmax(b), a.maximum(b), a.minimum(b)),
        *((a < b).double(), a * 2, a.abs(), a.floor()),
    ]
    assert_same(y, torch.stack(expected).half())


def test_half2(program, device):
    left, right = half_operands()
    y = torch.empty(8, 64, dtype=torch.float16, device=device)
    program("numbers").pairs(left.to(device), right.to(device), y, 32)
    a, b = left.double(), right.double()
    expected = [
        *(a + b, a * b, a * b + a, a.maximum(b), a.fmin(b), (a > b).double()),
        *(a.view(32, 2).flip(1).flatten(), a.view(16, 2, 2).flip(1).flatten()),
    ]
    assert_same(y, torch.stack(expected).half())


@pytest.mark.parametrize("layouts", range(8))
@pytest.mark.parametrize(("rows", "columns"), [(16, 16), (8, 32), (32, 8)])
def test_wmma_shapes_and_layouts(program, device, rows, columns, layouts):
    a, b, c = noise(48, 48).half(), noise(48, 48, seed=1).half(), noise(48, 48, seed=2)
    y = torch.zeros(48, 48, device=device)
    program("wmma").product(a.to(device), b.to(device), c.to(device), y, rows, 48, layouts)
    a, b, c, y = (
        matrix.T.cpu().double() if layouts & bit else matrix.cpu().double()
        for matrix, bit in ((a, 1), (b, 2), (c, 4), (y, 4))
    )
    expected = torch.zeros_like(y)
    expected[:rows, :columns] = 2 * (a[:rows, :16] @ b[:16, :columns] + c[:rows, :columns])
    torch.testing.assert_close(y, expected, rtol=0, atol=2e-5)


def test_wmma_with_half_accumulators(program, device):
    a, b, c = (noise(16, 16, seed=seed).mul(2).round().half() for seed in range(3))
    y = torch.empty_like(c, device=device)
    program("wmma").half_product(a.to(device), b.to(device), c.to(device), y, 16)
    assert_same(y, (2 * (a.double() @ b.double() + c)).half())


def test_every_spelling_of_a_launch(program, device):
    y = integers(1, device=device)
    assert program("syntax").launches(y) == 16
    assert y.item() == 16


def test_every_spelling_of_shared(program, device):
    y = integers(1, device=device)
    program("syntax").shared_declarations(y)
    assert y.item() == 16


class TestHostApi:
    """These take no tensors, so they run on the default device."""

    @pytest.fixture
    def textbook(self, request, program, device):
        if device.type == "cpu":
            request.getfixturevalue("no_gpu")
        return program("host_api")

    def test_memory_streams_events_and_symbols(self, textbook):
        before = textbook.launch_count()
        assert textbook.sum_of_polynomial(100) == sum(1 + 2 * x + 3 * x * x for x in range(100))
        assert textbook.launch_count() == before + 1

    def test_main_prints_to_python(self, textbook, capsys):
        assert textbook.main() == 0
        assert capsys.readouterr().out == "warps of 32\nthread 0\nthread 1\n"

    def test_an_error_that_the_source_takes_is_its_own(self, textbook):
        assert textbook.handles_its_own_error() is True

    def test_exit_ends_only_the_call(self, textbook, capsys):
        with pytest.raises(gpulab.KernelError, match=r"called exit\(1\)"):
            textbook.exits_on_error()
        assert capsys.readouterr().out.startswith("failed: invalid")
        assert textbook.sum_of_polynomial(2) == 7

    def test_every_launch_is_checked_and_not_only_the_last(self, textbook):
        with pytest.raises(gpulab.KernelError) as error:
            textbook.ignores_an_earlier_error()
        assert error.value.kind == "invalid-launch"
