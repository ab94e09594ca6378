"""The emulator names an extension's mistakes by line, and by the source's own variables."""

import pytest
import torch

import gpulab


def test_an_overrun_of_a_tensor_that_the_source_made(bound, line_of):
    with pytest.raises(gpulab.KernelError, match=r"scaled\[10\], but scaled has 10") as raised:
        bound.forward(torch.ones(10), 2, 1)
    assert (raised.value.kind, raised.value.line) == ("out-of-bounds", line_of("overrun"))
    assert bound.forward(torch.ones(2)).tolist() == [2, 2]


def test_an_overrun_of_a_slice_leaves_the_tensor_as_it_was(bound):
    y = torch.zeros(10)
    with pytest.raises(gpulab.KernelError, match=r"y\[4\], but y has 4"):
        bound.add_to(torch.ones(6), y[:4], 32)
    assert not y.any()


def test_a_failed_operation_has_its_line_and_undoes_the_call(bound, line_of):
    x = torch.zeros(3, 4)
    with pytest.raises(gpulab.KernelError, match=r"cannot be multiplied \(3x4 and 3x4\)") as raised:
        bound.take_turns(x, True)
    assert raised.value.line == line_of("shapes")
    assert not x.any()


def test_host_code_cannot_read_a_cuda_tensor(bound, line_of):
    with pytest.raises(gpulab.KernelError, match="host code reads x") as raised:
        bound.sum_on_host(torch.ones(3), False)
    assert raised.value.line == line_of("host")


def test_a_tensor_made_with_no_device_is_on_the_host(bound, line_of):
    with pytest.raises(gpulab.KernelError, match="on the same device") as raised:
        bound.forget_device(torch.ones(3), False)
    assert raised.value.line == line_of("devices")
    with pytest.raises(gpulab.KernelError, match="host"):
        bound.forget_device(torch.ones(3), True)


def test_a_trace_finds_a_race_through_an_accessor(bound, line_of):
    x = torch.ones(2, 64)
    (finding,) = gpulab.trace(bound.row_stats, x, False).findings
    assert (finding.kind, finding.line, finding.buffer) == ("race", line_of("race"), "sums")
    assert gpulab.trace(bound.row_stats, x, True).findings == []


@pytest.mark.parametrize(("dtype", "sectors"), [(torch.float32, 8), (torch.float16, 4)])
def test_a_trace_counts_only_the_kernel_s_accesses(bound, line_of, dtype, sectors):
    traced = gpulab.trace(bound.forward, torch.ones(64, dtype=dtype))
    for counters in (traced.counters, traced.counters_by_line[line_of("overrun")]):
        assert counters["global_load_requests"] == counters["global_store_requests"] == 2
        assert counters["global_load_sectors"] == counters["global_store_sectors"] == sectors
