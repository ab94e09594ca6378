"""Reduces a build log to what the compiler said about the learner's lines."""

from __future__ import annotations

import re
from dataclasses import dataclass

from gpulab.cuda_source.tokens import tokenize
from gpulab.emulator.frontend.unsupported import explain_undeclared
from gpulab.errors import CompileError
from gpulab.runtime import slips
from gpulab.runtime.slips import hints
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
    r'|identifier "(\w+)" is undefined'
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
    errors = _errors(log.splitlines())[:_MOST_ERRORS]
    if not errors and (slip := slips.refused_by_nvcc(source.text)):
        return _error_of(slip, source)  # Some get as far as ptxas or the linker.
    if symbol := re.search(r"undefined symbol: (\S+)", log):
        return CompileError(f"{_readable(symbol[1])} is declared but never defined")
    if not errors:
        of_tools = [line for line in _TOOL_ERROR.findall(log) if " -c " not in line]
        return CompileError("\n".join(of_tools or log.splitlines()[-10:]))
    first = errors[0]
    is_past_the_end = first.place.startswith(_AFTER_THE_SOURCE)
    if is_past_the_end or first.place.startswith("line "):
        slip = slips.behind_error(source.text, None if is_past_the_end else first.line, first.words)
        if slip:
            return _error_of(slip, source)
    if is_past_the_end:
        errors = [_unfinished(source, first.words)]
    lines = []
    for error in errors:
        code = source.quote(error.line).partition("|")[2] if error.line else ""
        advice = hints.advice_on(code, error.words, _unknown_name(error))
        # The compiler's own guess is as likely to come from the C library.
        words = error.words.partition("; did you mean")[0] if advice else error.words
        lines.append(f"{error.place}: {words}")
        if error.line is not None:
            lines.append(source.quote(error.line))
        remark = advice or (explain_undeclared(_unknown_name(error)) if emulated else None)
        if remark and remark not in lines:
            lines.append(remark)
    return CompileError("\n".join(lines), errors[0].line)


def refuse_as_nvcc_does(source: Source) -> None:
    """Raises CompileError for a misuse of `__global__`, which only nvcc would notice."""
    if slip := slips.refused_by_nvcc(source.text):
        raise _error_of(slip, source)


def _error_of(slip: slips.Slip, source: Source) -> CompileError:
    return CompileError(f"line {slip.line}: {slip.words}\n{source.quote(slip.line)}", slip.line)


def _unknown_name(error: _Error) -> str:
    match = _UNDECLARED.search(error.words)
    return match[1] or match[2] or match[3] if match else ""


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
        words = re.sub(r" \[-[fW][\w=,+-]+\]$", "", words)  # Such as [-fpermissive].
        errors.setdefault(place, _Error(place, line, words))
    return list(errors.values())


def _unfinished(source: Source, words: str) -> _Error:
    """The compiler ran on past the end of the source, and stumbled over what gpulab puts there."""
    tokens = tokenize(source.text)
    line = source.text.count("\n", 0, tokens[-1].start) + 1 if tokens else 1
    return _Error(f"line {line}", line, f"the source ends too soon: {words}")


def _readable(symbol: str) -> str:
    match = re.match(r"_Z(\d+)", symbol)
    return symbol[match.end() :][: int(match[1])] if match else symbol
