import pytest

import gpulab
from gpulab.runtime.emulated import EmulatedLibrary
from gpulab.runtime.gpu import GpuLibrary
from gpulab.runtime.library import Program
from gpulab.runtime.source import Source

each_back_end = pytest.mark.parametrize(
    "build",
    [EmulatedLibrary, pytest.param(lambda each: GpuLibrary(each, 75), marks=pytest.mark.nvcc)],
    ids=["emulator", "nvcc"],
)

TYPO = """__global__ void kernel(float* y) {
  __shared__ float tile[4],
      other[4];
}
void launch(float* y) {
  kernel<<<1,
           1>>>(y);
  y = nowhere;
}"""


def error_of(build, text, folder):
    with pytest.raises(gpulab.CompileError) as error:
        build(Program(Source.read(text, folder), ("launch",), ()))
    return error.value


@each_back_end
def test_gives_the_line_and_the_compilers_words_each_time(build, tmp_path):
    first, second = (error_of(build, TYPO, tmp_path) for _ in range(2))
    message, quote = str(first).splitlines()
    assert first.line == 8
    assert message.startswith("line 8: ")
    assert "nowhere" in message
    assert quote == "    8 | y = nowhere;"
    assert str(second) == str(first)


@each_back_end
def test_names_a_header_of_the_learners(build, tmp_path):
    (tmp_path / "mine.h").write_text("\nint broken = nowhere;\n")
    error = error_of(build, '#include "mine.h"\nvoid launch() {}', tmp_path)
    assert str(error).startswith("mine.h, line 2: ")


@each_back_end
def test_names_a_missing_header(build, tmp_path):
    error = error_of(build, '\n#include "absent.h"\nvoid launch() {}', tmp_path)
    assert error.line == 2
    assert "absent.h" in str(error)


@each_back_end
def test_names_a_function_with_no_body(build, tmp_path):
    error = error_of(build, "void promised(int);\nvoid launch() { promised(1); }", tmp_path)
    assert "promised" in str(error)
    assert len(str(error)) < 200


@each_back_end
@pytest.mark.parametrize(
    "text",
    [
        "void launch() {\n  if (true) {\n}",
        "void launch() {} /* open",
        "void launch() {}\nint x = 1",
    ],
)
def test_an_unfinished_source_is_blamed_on_the_source(build, text, tmp_path):
    error = error_of(build, text, tmp_path)
    assert error.line is not None
    assert "gpulab" not in str(error).lower()


@pytest.mark.nvcc
def test_says_when_nvcc_is_too_old_for_the_host_compiler(tmp_path, monkeypatch):
    future_gcc = tmp_path / "gcc"
    future_gcc.write_text('#!/bin/sh\nexec gcc -U__GNUC__ -D__GNUC__=99 "$@"\n')
    future_gcc.chmod(0o755)
    monkeypatch.setenv("CC", str(future_gcc))
    error = error_of(lambda each: GpuLibrary(each, 75), "void launch() {}", tmp_path)
    assert "is too old for the host compiler" in str(error)
