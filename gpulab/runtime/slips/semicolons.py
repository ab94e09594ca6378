"""Finds the line that lacks its semicolon. Compilers mostly name the one after it."""

from __future__ import annotations

import re

from gpulab.runtime.slips.code import Code, Slip

_SYNTAX_ERROR = re.compile(
    r"expected|__shared__|data types|type specifier|cannot combine|return type|result type"
)
_TYPE_HEADS = {"struct", "class", "union", "enum"}
# A statement goes on after these words, and after the parentheses that follow them.
_UNFINISHED = {
    *("if", "else", "for", "while", "do", "switch", "return", "constexpr", "const", "static"),
    *("inline", "void", "int", "float", "double", "bool", "unsigned", "long", "auto", "extern"),
    *("__global__", "__device__", "__host__", "__shared__", "__forceinline__", "__launch_bounds__"),
    "_Pragma",
}


def missing(code: Code, error_line: int | None, words: str) -> Slip | None:
    """A statement that ends a line with no semicolon, where the compiler stumbled."""
    depths = [0]  # Of parentheses and square brackets, in each open brace.
    for index in range(len(code)):
        text = code.text(index)
        if text == "{":
            depths.append(0)
        elif text == "}" and len(depths) > 1:
            depths.pop()
        elif text in ("(", "["):
            depths[-1] += 1
        elif text in (")", "]"):
            depths[-1] -= 1
        if depths[-1] == 0 and _lacks_semicolon(code, index, error_line, words):
            return Slip(code.line(index), "a ; is missing at the end of this line")
    return None


def _lacks_semicolon(code: Code, last: int, error_line: int | None, words: str) -> bool:
    following = last + 1
    is_at_end = following == len(code)
    if not (is_at_end or code.starts_line(following)) or not _can_end_statement(code, last):
        return False
    start = _start_of(code, last)
    if is_at_end:
        return error_line is None or error_line >= code.line(start)
    if error_line is None or not code.line(start) <= error_line <= code.line(following):
        return False
    if code.indentation(following) > code.indentation(start) and start == last:
        return False
    text = code.text(following)
    if text in ("*", "(", "++", "--"):  # These parse as more of the statement, with any error.
        return code.indentation(following) <= code.indentation(start) and _assigns(code, following)
    if text == "}":
        return _is_block(code, code.partner(following)) and bool(_SYNTAX_ERROR.search(words))
    return text.isidentifier() and bool(_SYNTAX_ERROR.search(words))


def _start_of(code: Code, last: int) -> int:
    if code.text(last) in ("}", ")"):
        last = code.partner(last) or last
    return code.statement_start(last)


def _can_end_statement(code: Code, index: int) -> bool:
    text = code.text(index)
    if text == "}":
        opener = code.partner(index)
        if opener is None or code.text(opener - 1) == ")":
            return False
        head = {code.text(each) for each in range(code.statement_start(opener), opener)}
        return bool(head & (_TYPE_HEADS | {"="}))
    if text == ")":
        opener = code.partner(index) or 0
        if code.text(opener - 1) == "while" and code.text(opener - 2) == "}":
            return code.text((code.partner(opener - 2) or 0) - 1) == "do"
        return code.text(opener - 1) not in _UNFINISHED
    if text in ("]", "++", "--", "return"):
        return True
    is_value = text[-1].isalnum() or text[-1] in "_'\"" or text[0].isdigit()
    return is_value and text not in _UNFINISHED


def _is_block(code: Code, opener: int | None) -> bool:
    """Whether these braces hold statements or members, and not a list of values."""
    if opener is None:
        return False
    if code.text(opener - 1) in (")", "else", "do", ";", "}", "const"):
        return True
    return code.text(opener - 2) in _TYPE_HEADS - {"enum"} and code.text(opener - 3) != "enum"


def _assigns(code: Code, start: int) -> bool:
    """Whether a statement of its own seems to begin here, as `*y = 1;` or `++i;` do."""
    for index in range(start, len(code)):
        if code.text(index) in ("=", "++", "--"):
            return True
        if code.text(index) == ";":
            break
    return False
