"""Reduces a build log to what the compiler said about the learner's lines."""

from __future__ import annotations

import re
from dataclasses import dataclass

from gpulab.emulator.tokens import partner, tokenize
from gpulab.emulator.unsupported import explain_undeclared
from gpulab.errors import CompileError
from gpulab.runtime.source import MAIN_FILE, Source

_AFTER_THE_SOURCE = "gpulab_entry_points.h"
_MOST_ERRORS = 3  # Later ones are mostly echoes of the first.

_PLACE = r"(?P<file>[^\s:(][^:(]*)(?::(?P<line>\d+)(?::\d+)?|\((?P<nvcc_line>\d+)\)):"
_ERROR = re.compile(rf"{_PLACE} (?:fatal |catastrophic )?error(?: #[\w-]+)?: (?P<words>.*)")
_MENTION = re.compile(rf"{re.escape(MAIN_FILE)}[:(](\d+)|at line (\d+) of {re.escape(MAIN_FILE)}")
_INCLUDED_FROM = re.compile(r"(In file included| +) from ")
_UNDECLARED = re.compile(
    r"'(\w+)' (?:was not declared|has not been|does not name|undeclared)"
    r"|(?:undeclared identifier|unknown type name) '(\w+)'"
)
_TOOL_ERROR = re.compile(
    r"^(?:ptxas|nvcc|\S*(?:c\+\+|g\+\+|clang|ld))\b.*\b(?:error|fatal)\b.*", re.M
)


@dataclass(frozen=True)
class _Error:
    place: str
    line: int | None
    words: str


def compile_error(log: str, source: Source, *, emulated: bool) -> CompileError:
    log = re.sub(r"[\u2018\u2019]", "'", re.sub(r"\x1b\[[0-9;]*[mK]", "", log))
    if "unsupported GNU version" in log or "unsupported clang version" in log:
        return CompileError(
            "This nvcc is too old for the host compiler: install a newer CUDA toolkit, or set CC "
            "to an older gcc; CPU tensors still run on the emulator."
        )
    if symbol := re.search(r"undefined symbol: (\S+)", log):
        return CompileError(f"{_readable(symbol[1])} is declared but never defined")
    errors = _errors(log.splitlines())[:_MOST_ERRORS]
    if not errors:
        words = [line for line in _TOOL_ERROR.findall(log) if " -c " not in line]
        return CompileError("\n".join(words or log.splitlines()[-10:]))
    if errors[0].place.startswith(_AFTER_THE_SOURCE):
        errors = [_unfinished(source, errors[0].words)]
    lines = []
    for error in errors:
        lines.append(f"{error.place}: {error.words}")
        if error.line is not None:
            lines.append(source.quote(error.line))
        name = _UNDECLARED.search(error.words)
        if emulated and name and (remark := explain_undeclared(name[1] or name[2])):
            lines.append(remark)
    return CompileError("\n".join(lines), errors[0].line)


def _errors(log: list[str]) -> list[_Error]:
    found = [(index, match) for index, text in enumerate(log) if (match := _ERROR.match(text))]
    errors: dict[str, _Error] = {}
    for position, (index, match) in enumerate(found):
        file, number = match["file"].rsplit("/", 1)[-1], int(match["line"] or match["nvcc_line"])
        line = number if file == MAIN_FILE else None
        if line is None:
            # It is in a header or a template. The notes around it lead back to the learner's line.
            start = found[position - 1][0] + 1 if position else 0
            stop = found[position + 1][0] if position + 1 < len(found) else len(log)
            notes = [*reversed(log[start:index]), *log[index:stop]]
            notes.sort(key=lambda note: bool(_INCLUDED_FROM.match(note)))  # The least telling last.
            mention = _MENTION.search("\n".join(notes))
            line = int(mention[1] or mention[2]) if mention else None
        place = f"line {line}" if line else f"{file}, line {number}"
        if own_header := re.fullmatch(r"\d+_(.*)", file):
            place = f"{own_header[1]}, line {number}"
        words = match["words"].replace("gpulab_type_", "").replace("gpulab_cuda::", "")
        errors.setdefault(place, _Error(place, line, words))
    return list(errors.values())


def _unfinished(source: Source, words: str) -> _Error:
    """The compiler ran on past the end of the source, and stumbled over what gpulab puts there."""
    tokens = tokenize(source.text)
    unclosed = [
        each for i, each in enumerate(tokens) if each.text == "{" and not partner(tokens, i)
    ]
    line = source.text.count("\n", 0, (unclosed or tokens)[-1].start) + 1
    reason = (
        "a { here or below is never closed" if unclosed else f"the source ends too soon: {words}"
    )
    return _Error(f"line {line}", line, reason)


def _readable(symbol: str) -> str:
    match = re.match(r"_Z(\d+)", symbol)
    return symbol[match.end() :][: int(match[1])] if match else symbol
