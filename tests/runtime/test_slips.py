"""Each slip is made in a right program, and must be named on its own line by both back ends."""

from pathlib import Path

import pytest

import gpulab
from gpulab.runtime import slips
from gpulab.runtime.emulated import EmulatedLibrary
from gpulab.runtime.gpu import GpuLibrary
from gpulab.runtime.library import Program
from gpulab.runtime.slips import brackets, kernels
from gpulab.runtime.slips.code import Code
from gpulab.runtime.source import Source

RIGHT = """struct Size {
  int rows, columns;
};
__global__ void scale(const float* x, float* y,
                      Size size) {
  __shared__ float tile[32];
  tile[threadIdx.x] = 0;
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < size.rows) {
    for (int k = 0; k < size.columns; ++k) {
      y[i] += fmaxf(x[i * size.columns + k], 0.0f);
    }
    float total = y[i];
    *y = total;
  }
  __syncthreads();
}

void launch(const float* x, float* y) {
  scale<<<4, 32>>>(x, y, Size{128, 3});
  cudaDeviceSynchronize();
}"""

# What is replaced and by what, then the line that must be named, and words of the message.
SLIPS = {
    "two closing chevrons": (">>>", ">>", 20, "closes with >>>, not >>:"),
    "four closing chevrons": (">>>", ">>>>", 20, "closes with >>>, not >>>>:"),
    "two opening chevrons": ("<<<", "<<", 20, "opens with <<<, not <<:"),
    "two of each": ("<<<4, 32>>>", "<<4, 32>>", 20, "opens with <<<, not <<:"),
    "no arguments": ("(x, y, Size{128, 3})", "", 20, "needs ( ) after >>>"),
    "no block": ("4, 32", "4", 20, "both a grid and a block"),
    "open loop": ("0.0f);\n    }", "0.0f);", 10, "a } is missing before line 12"),
    "open if": ("total;\n  }", "total;", 9, "a } is missing before line 15"),
    "open kernel": ("threads();\n}", "threads();", 5, "a } is missing before line 18"),
    "open launcher": ("nize();\n}", "nize();", 19, "a } is missing at the end"),
    "extra brace": ("total;\n  }", "total;\n  }\n  }", 16, "a } closes nothing"),
    "loop never opened": ("++k) {", "++k)", 12, "add the { that is missing"),
    "open call": ("0.0f)", "0.0f", 11, "a ) is missing"),
    "open condition": ("size.rows)", "size.rows", 9, "a ) is missing"),
    "extra parenthesis": ("0.0f)", "0.0f))", 11, "a ) closes nothing"),
    "open subscript": ("+ k]", "+ k", 11, "a ] is missing"),
    "after a declaration": ("+ threadIdx.x;", "+ threadIdx.x", 8, "a ; is missing"),
    "after a struct": ("};", "}", 3, "a ; is missing"),
    "after a member": ("rows, columns;", "rows, columns", 2, "a ; is missing"),
    "after __shared__": ("[32];", "[32]", 6, "a ; is missing"),
    "after a launch": ("3});", "3})", 20, "a ; is missing"),
    "before a brace": ("threads();", "threads()", 16, "a ; is missing"),
    "before a star": ("total = y[i];", "total = y[i]", 13, "a ; is missing"),
    "no __global__": ("__global__ ", "", 4, "scale has no __global__, so line 20 cannot launch"),
    "__device__": ("__global__", "__device__", 4, "scale is __device__"),
    "both qualifiers": ("__global__", "__global__ __device__", 4, "not also __device__"),
    "returns a value": ("__global__ void", "__global__ float", 4, "a kernel returns nothing"),
    "no return type": ("__global__ void", "__global__", 4, "needs the return type void"),
    "single underscores": ("__global__", "_global_", 4, "Did you mean __global__?"),
    "index on the host": ("<<<4", "<<<threadIdx.x", 19, "launch uses threadIdx"),
    "misspelled": ("__syncthreads", "__syncthread", 16, "Did you mean __syncthreads?"),
    "no axis": ("blockIdx.x", "blockIdx", 8, "did you mean blockIdx.x?"),
    "Python's comment": ("  int i", "  # Mine.\n  int i", 8, "a comment starts with //"),
    "Python's power": ("= y[i];", "= y[i] ** 2;", 13, "no ** for powers"),
    "a size that varies": ("[32]", "[size.rows]", 6, "use a constexpr"),
    "no header": ("float total", "half total", 13, "needs #include <cuda_fp16.h>"),
    "typographic minus": ("+ k]", "\u2212 k]", 11, "word processor"),
}


# nvcc is slow, so it gets those that it words or places in a way of its own.
FOR_NVCC = [
    *("two closing chevrons", "two of each", "open loop", "after a declaration", "after a struct"),
    *("after __shared__", "after a launch", "no __global__", "returns a value", "no header"),
]


def for_a_t4(program):
    return GpuLibrary(program, 75)


@pytest.mark.parametrize(
    ("build", "name"),
    [(EmulatedLibrary, name) for name in SLIPS]
    + [pytest.param(for_a_t4, name, marks=pytest.mark.nvcc) for name in FOR_NVCC],
)
def test_a_slip_is_named_on_its_line(build, name):
    right, wrong, line, words = SLIPS[name]
    text = RIGHT.replace(right, wrong, 1)
    with pytest.raises(gpulab.CompileError) as error:
        build(Program(Source(text, ()), ("launch",), ()))
    assert words in str(error.value)
    assert error.value.line == line


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("*y = 1+tex2DLod<float>(0, 1, 2, 0);", "mipmaps"),
        ("assert(__ballot(1)>0);", "without a mask"),
        ("if (*y) {} else kernel(y);", "launch it as"),
        ("float __shared__ cell=0;", "initialiser"),
    ],
)
def test_a_refusal_in_the_middle_of_a_statement_keeps_its_words(statement, words, no_gpu):
    with pytest.raises(gpulab.CompileError, match=words) as error:
        gpulab.compile(f"__global__ void kernel(float* y) {{\n  {statement}\n}}")
    assert error.value.line == 2
    assert "Pragma" not in str(error.value)


@pytest.mark.parametrize(
    "text",
    [
        "#define KERNEL __global__\nKERNEL void k() { threadIdx.x; }\nvoid f() { k<<<1, 1>>>(); }",
        "void k(int) {}\n__global__ void k() {}\nvoid f() { k<<<1, 1>>>(); }",
        "void k() {}\nnamespace n { __global__ void k() {} void f() { k<<<1, 1>>>(); } }",
        "__global__ void g() {}\nvoid k() { auto k = g; k<<<1, 1>>>(); }",
        "#ifdef __CUDACC__\n__global__\n#endif\nvoid k() {}\nvoid f() { k<<<1, 1>>>(); }",
        "#ifdef OLD\n__global__ int k() {}\n#endif",
        "int f() { int threadIdx = 0; return threadIdx; }",
        "int f(int n, int blockIdx) { return blockIdx; }",
        "__host__ __device__ int f() { return threadIdx.x; }",
    ],
)
def test_what_nvcc_accepts_is_not_refused(text):
    assert slips.refused_by_nvcc(text) is None


def test_no_slip_is_seen_in_any_source_of_the_course():
    """Whichever line a compiler complains of, for some other reason, its words are left alone."""
    for path in Path(gpulab.__file__).parent.rglob("*.cu"):
        code = Code(path.read_text(encoding="utf-8"))
        assert brackets.unbalanced(code) is None, path
        assert kernels.wrong_qualifiers(code) is None, path
        for line in {code.line(index) for index in range(len(code)) if code.text(index) == "<"}:
            assert kernels.malformed_launch(code, line) is None, path
