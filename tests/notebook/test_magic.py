import pytest
from IPython.core.interactiveshell import InteractiveShell

import gpulab


@pytest.fixture
def shell():
    shell = InteractiveShell()
    gpulab.load_ipython_extension(shell)
    return shell


def test_binds_the_module_and_passes_flags(shell):
    shell.run_cell("%%cuda mine -DVALUE=5\nint f() { return VALUE; }").raise_error()
    shell.run_cell("%%cuda\nint f() { return 6; }").raise_error()
    assert (shell.user_ns["mine"].f(), shell.user_ns["module"].f()) == (5, 6)


def test_an_error_has_the_cells_line_and_leaves_no_stale_module(shell, capsys):
    shell.run_cell("%%cuda mine\nint f() { return 1; }").raise_error()
    error = shell.run_cell("%%cuda mine\n\nint f() {\n  return nowhere;\n}").error_in_exec
    assert isinstance(error, gpulab.CompileError)
    assert error.line == 4
    assert "mine" not in shell.user_ns
    assert "Traceback" not in capsys.readouterr().out


@pytest.mark.parametrize("line", ["my-kernel", "for", "two names"])
def test_a_bad_first_line_is_an_error_that_nbval_sees(shell, line):
    assert type(shell.run_cell(f"%%cuda {line}\nvoid f() {{}}").error_in_exec) is ValueError
