"""What the emulator leaves out of a whole program's work, and what it still finds."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

SOURCE = Path(__file__).parent / "programs" / "large_program.cu"
TOTALS = [1000 * 256] * 5 + [1000 * 257] * 5 + [1000 * 257 + 10 * 256] * 5


def run(task):
    command = [sys.executable, "-m", "gpulab", "run", "--emulate", SOURCE.name, "--", task]
    return subprocess.run(command, cwd=SOURCE.parent, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("kind", ["race", "out-of-bounds"])
def test_a_large_launch_is_searched_in_part_and_its_edge_is_not_missed(kind):
    result = run(kind)
    finding, note = result.stderr.splitlines()
    _, line, found_kind, _ = finding.split(":", 3)
    assert (result.returncode, found_kind.strip()) == (1, kind)
    assert SOURCE.read_text().splitlines()[int(line) - 1].endswith(f"// {kind}")
    assert 0 < int(re.search(r"sought in (\d+) of 600 blocks", note)[1]) < 598


def test_a_repeated_launch_gives_its_result_and_follows_every_change():
    result = run("repeat")
    assert [int(line) for line in result.stdout.split()] == TOTALS
    assert "launches repeated earlier ones" in result.stderr


def test_a_kernel_that_prints_runs_every_time():
    result = run("print")
    assert result.stdout == "".join(f"ran\n{total}\n" for total in TOTALS)
    assert result.stderr == ""
