import pytest
import torch

import gpulab

SOURCE = """
#include <cuda_fp16.h>
#include <stdexcept>
typedef float real;
__global__ void kernel(const real* x, real* y, int count, real scale) {
  if (threadIdx.x < count) y[threadIdx.x] = x[threadIdx.x] * scale;
}
static int helper() { return 32; }
void launch(const real* __restrict__ x, real* y, int count, real scale = 0.5f) {
  if (count > helper()) throw std::invalid_argument("too many");
  if (count < 0) throw std::runtime_error("negative");
  kernel<<<1, helper()>>>(x, y, count, scale);
}
extern "C" double scalars(signed char a, size_t b, bool c, double d, half e) {
  return a + double(b) + c + d + float(e);
}
struct Shape { int rows, columns; };
void takes_a_struct(Shape shape) {}
bool is_null(const void* pointer, cudaStream_t stream) { return !pointer && !stream; }
"""


@pytest.fixture(scope="module")
def module():
    return gpulab.compile(SOURCE)


def test_binds_the_ordinary_functions(module):
    assert dir(module) == ["is_null", "launch", "scalars", "takes_a_struct"]
    with pytest.raises(AttributeError, match="this module has launch, scalars"):
        module.lunch()


def test_binds_only_the_functions_named():
    assert dir(gpulab.compile(SOURCE, functions=["launch"])) == ["launch"]


def test_arguments_by_position_name_and_default(module, device):
    x = torch.arange(4.0, device=device)
    y = torch.zeros_like(x)
    assert module.launch(x, y, 3, 2) is None
    assert y.tolist() == [0, 2, 4, 0]
    module.launch(x, count=4, y=y)
    assert y.tolist() == [0, 0.5, 1, 1.5]


def test_in_place_and_sliced_tensors(module, device):
    x = torch.arange(8.0, device=device)
    module.launch(x[1:5], x[1:5], 4, 10)
    assert x.tolist() == [0, 10, 20, 30, 40, 5, 6, 7]


def test_empty_tensors(module, device):
    x, y = torch.empty(0, device=device), torch.ones(2, device=device)
    module.launch(x, y, 0)
    assert y.tolist() == [1, 1]


def test_scalars_and_results(module):
    assert module.scalars(-3, 2**40, True, 0.25, 1.5) == 2**40 - 0.25
    assert module.is_null(None, None) is True
    assert module.is_null(torch.zeros(1, dtype=torch.int8), None) is False


X = torch.zeros(4)


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        ((X.double(), X, 4), TypeError, "x must have dtype torch.float32, not torch.float64"),
        ((X.numpy(), X, 4), TypeError, "x must be a tensor, not ndarray"),
        ((X, X), TypeError, "count missing"),
        ((X, X, 4, 1.0, 5), TypeError, "takes 4 arguments, not 5"),
        ((X, X, 4.0), TypeError, "count must be an integer, not float"),
        ((X, X, X), TypeError, "count must be an integer, not Tensor"),
        ((X, X, 4, "2"), TypeError, "scale must be a number, not str"),
        ((X, X, 2**31), ValueError, "does not fit in int32"),
        ((X[::2], X, 2), ValueError, "x is not contiguous"),
        ((X, X.to("meta"), 2), ValueError, "y must be on the CPU or a CUDA GPU"),
        ((X, X, 33), ValueError, "launch: too many"),
        ((X, X, -1), gpulab.KernelError, "threw an exception: negative"),
    ],
)
def test_bad_arguments_are_named(module, arguments, error, words):
    with pytest.raises(error, match=words):
        module.launch(*arguments)


def test_bad_keywords_and_parameter_types_are_named(module):
    with pytest.raises(TypeError, match="has no parameter size"):
        module.launch(X, X, size=4)
    with pytest.raises(TypeError, match="got two values for x"):
        module.launch(X, X, 4, x=X)
    with pytest.raises(TypeError, match="shape has a type that Python cannot pass"):
        module.takes_a_struct(3)


@pytest.mark.gpu
def test_a_mix_of_devices_is_refused(module):
    with pytest.raises(ValueError, match="x is on cpu, y is on cuda:0"):
        module.launch(X, X.cuda(), 4)


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        ({"source": b"void f() {}"}, TypeError, "not bytes"),
        ({"source": SOURCE, "functions": "launch"}, TypeError, r"such as \['launch'\]"),
        ({"source": SOURCE, "functions": ["kernel"]}, gpulab.CompileError, "kernel is a kernel"),
        ({"source": SOURCE, "functions": ["lunch"]}, gpulab.CompileError, "lunch"),
        ({"source": SOURCE, "functions": ["a b"]}, ValueError, "not the name of a function"),
        ({"source": SOURCE, "flags": ["-I/tmp"]}, ValueError, "#include"),
    ],
)
def test_bad_calls_of_compile(arguments, error, words):
    with pytest.raises(error, match=words):
        gpulab.compile(**arguments)


def test_a_flag_stays_one_word(tmp_path, no_gpu):
    value = f'"$HOME; touch {tmp_path}/made `id` # "'
    module = gpulab.compile("int size() { return sizeof(TEXT); }", flags=[f"-DTEXT={value}"])
    assert module.size() == len(value) - 1
    assert not list(tmp_path.iterdir())


def test_endless_output_is_cut_short(capsys, no_gpu):
    gpulab.compile('void f() { for (int i = 0; i < 50000; ++i) printf("0123456789"); }').f()
    assert capsys.readouterr().out.endswith("[400,000 more bytes of output are not shown]\n")


def test_the_emulator_plays_the_gpu_that_is_named(no_gpu):
    source = """
    __global__ void kernel(int* y) {
    #ifdef __CUDA_ARCH__
      *y = __CUDA_ARCH__;
    #endif
    }
    void architecture(int* y) { kernel<<<1, 1>>>(y); }"""
    y = torch.zeros(1, dtype=torch.int32)
    gpulab.compile(source, gpu="H100").architecture(y)
    assert y.item() == 900
    with pytest.raises(ValueError, match=r"cannot play the GPU 'H1000'.*T4"):
        gpulab.compile(source, gpu="H1000")
