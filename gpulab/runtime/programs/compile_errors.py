"""Reduces the log of a program's build to `FILE:LINE: error: MESSAGE`."""

from __future__ import annotations

import re
from pathlib import Path

from gpulab.errors import CompileError
from gpulab.runtime import diagnostics, slips
from gpulab.runtime.source import Source

_PLACE = re.compile(r"([^\s:(][^:(]*)(?::(\d+)(?::\d+)?[:,]|\((\d+)\):)")
_NOT_OWN = ("/usr/", "/opt/", "/Library/", "/Applications/", str(Path(__file__).parents[2]) + "/")
_LINKER_ERROR = re.compile(
    r"(?:undefined reference to|multiple definition of|duplicate symbol|cannot find -l)[^;\n]*"
)


def compile_error(log: str, *, emulated: bool) -> CompileError:
    log = diagnostics.plain(log)
    lines: list[str] = []
    for error in diagnostics.errors_in(log):
        file, line = _own_place(error)
        source = _read(file)
        if not lines and (slip := slips.behind_error(source.text, line, error.words)):
            return _error_of(slip, file, source)
        if any(earlier.startswith(f"{file}:{line}: ") for earlier in lines):
            continue
        words, remark = diagnostics.explained(error.words, source.quote(line), log, emulated)
        lines += [f"{file}:{line}: error: {words}", source.quote(line)]
        if remark and remark not in lines:
            lines.append(remark)
        if sum(": error: " in each for each in lines) == diagnostics.MOST_ERRORS:
            break
    if not lines and re.search(r"(hidden symbol|reference to) .main'|\"_main\"", log):
        return CompileError("the program has no function main")
    lines = lines or list(dict.fromkeys(_LINKER_ERROR.findall(log))) or log.splitlines()[-10:]
    return CompileError("\n".join(line for line in lines if line))


def refuse_as_nvcc_does(file: str) -> None:
    """Raises CompileError for a misuse of `__global__`, which only nvcc would notice."""
    source = _read(file)
    if slip := slips.refused_by_nvcc(source.text):
        raise _error_of(slip, file, source)


def _error_of(slip: slips.Slip, file: str, source: Source) -> CompileError:
    message = f"{file}:{slip.line}: error: {slip.words}\n{source.quote(slip.line)}"
    return CompileError(message, slip.line)


def _own_place(error: diagnostics.LoggedError) -> tuple[str, int]:
    """The error's place, or the place in the user's files that led to it."""
    places = [(error.file, error.line)]
    for note in error.notes:
        if match := _PLACE.match(re.sub(r"^(In file included)? +from ", "", note)):
            places.append((match[1], int(match[2] or match[3])))
    own = (place for place in places if not place[0].startswith(_NOT_OWN) and _read(place[0]).text)
    file, line = next(own, places[0])
    return file.removeprefix("./"), line


def _read(file: str) -> Source:
    path = Path(file)
    return Source(path.read_text("utf-8", errors="replace") if path.is_file() else "", ())
