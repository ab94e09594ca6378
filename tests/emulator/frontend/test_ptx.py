"""mma.sync as inline PTX. The operands are laid out as the PTX manual's figures have them."""

import pytest
import torch

import gpulab

PRODUCT = """
#include <cuda_fp16.h>
__global__ void kernel(const half* a, const half* b, const float* c, float* d) {
  const int group = threadIdx.x / 4, member = threadIdx.x % 4;
  const unsigned* rows = reinterpret_cast<const unsigned*>(a) + group * 8 + member;
  const unsigned* column = reinterpret_cast<const unsigned*>(b) + group * 8 + member;
  c += group * 8 + 2 * member, d += group * 8 + 2 * member;
  STATEMENT
}
void product(const half* a, const half* b, const float* c, float* d) {
  kernel<<<1, 32>>>(a, b, c, d);
}"""
SUMS = '"=f"(d[0]), "=f"(d[1]), "=f"(d[64]), "=f"(d[65])'
ADDENDS = '"f"(c[0]), "f"(c[1]), "f"(c[64]), "f"(c[65])'
DEEP = rf"""asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32\n\t"
  "{{%0, %1, %2, %3}}, {{%4, %5, %6, %7}}, {{%8, %9}}, {{%10, %11, %12, %13}};\n" : {SUMS}
  : "r"(rows[0]), "r"(rows[64]), "r"(rows[4]), "r"(rows[68]), "r"(column[0]), "r"(column[4]),
    {ADDENDS} : "memory");"""
SHALLOW = f"""asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32"
  " {{%0,%1,%2,%3}},{{%9,%10}},{{%8}},{{%4,%5,%6,%7}};" : {SUMS}
  : {ADDENDS}, "r"(column[0]), "r"(rows[0]), "r"(rows[64]));"""


@pytest.mark.parametrize(("statement", "depth"), [(DEEP, 16), (SHALLOW, 8)], ids=["k16", "k8"])
def test_a_product(statement, depth, device):
    if depth == 16 and torch.cuda.is_available() and torch.cuda.get_device_capability()[0] < 8:
        pytest.skip("a T4 has no m16n8k16")
    generator = torch.Generator().manual_seed(0)
    a, b, c = (torch.randn(*each, generator=generator) for each in ((16, 16), (8, 16), (16, 8)))
    a, b, d = a.half(), b.half(), torch.empty(16, 8, device=device)
    module = gpulab.compile(PRODUCT.replace("STATEMENT", statement))
    module.product(a.to(device), b.to(device), c.to(device), d)
    expected = a[:, :depth].double() @ b[:, :depth].double().T + c
    torch.testing.assert_close(d.cpu().double(), expected, atol=1e-5, rtol=0)


def test_a_statement_that_is_not_well_formed_is_refused_by_line(no_gpu):
    with pytest.raises(gpulab.CompileError, match="inline PTX only as") as error:
        gpulab.compile(PRODUCT.replace("STATEMENT", 'asm("mov.f32 %0, 0;" : "=f" *d);'))
    assert error.value.line == 8


def test_a_missing_lane_is_found(no_gpu):
    module = gpulab.compile(PRODUCT.replace("STATEMENT", f"if (group > 0) {SHALLOW}"))
    halves, floats = torch.zeros(2, 16, 16).half(), torch.zeros(2, 16, 8)
    (finding,) = gpulab.trace(module.product, *halves, *floats).findings
    assert (finding.kind, finding.line) == ("missing-lanes", 8)
