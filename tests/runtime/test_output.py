import os
import subprocess
import sys
import time

from gpulab.runtime.output import c_output_to_python


def test_both_descriptors_reach_pythons_streams(capsys):
    with c_output_to_python():
        os.write(1, b"out")
        os.write(2, b"err")
    assert tuple(capsys.readouterr()) == ("out", "err")


def test_what_will_not_be_shown_is_dropped_while_the_call_runs(capsys):
    with c_output_to_python():
        for _ in range(2):
            os.write(1, b"x" * 1_000_000)
            while os.fstat(1).st_size > 100_000:
                time.sleep(0.01)
    shown = capsys.readouterr().out
    assert shown == "x" * 100_000 + "\n[1,900,000 more bytes of output are not shown]\n"


def test_pythons_own_warnings_do_not_wait_for_the_end_of_the_call():
    script = (
        "import os, sys\n"
        "from gpulab.runtime.output import c_output_to_python\n"
        "with c_output_to_python():\n"
        "    print('still running', file=sys.stderr)\n"
        "    os._exit(0)"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert result.stderr == b"still running\n"
