"""Turns the parts of CUDA that are not C++ into calls of include/gpulab/launch.h.

It reads preprocessed code, so it never meets a macro or an `#if`. Every edit keeps the line breaks,
so the compiler's line numbers are the learner's. Refusals are pragmas, which the compiler reports.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from gpulab.cuda_source.declarations import declared_name
from gpulab.cuda_source.tokens import Token, outermost, partner, split_at_commas
from gpulab.emulator.frontend import host_loops, ptx
from gpulab.emulator.frontend.expanded import Edit, Expanded
from gpulab.emulator.frontend.outline import ATTRIBUTES, Declaration, all_in, outline
from gpulab.emulator.frontend.variables import registration

_STORAGE = {"extern", "static", "__device__"}
_ALIGNMENT = {"alignas", "__attribute__"}
_IN_GLOBAL_MEMORY = {"__device__", "__managed__", "__constant__"}
_NOT_A_TRACED_VARIABLE = {
    "extern",
    "template",
    "operator",
    "constexpr",
    "__shared__",
}
_LAUNCHES_BY_ADDRESS = {"cudaLaunchKernel", "cudaLaunchCooperativeKernel"}
_BEFORE_A_STATEMENT = {";", "{", "}", ")", ":", "else", "do"}
_ZERO = re.compile(r"(0\.0*|\.0+)[fF]?")
_FORM_OF_A_LAUNCH = "a launch reads kernel<<<grid, block>>>(arguments)"


def rewrite(code: Expanded) -> Expanded:
    return code.edited(_Rewriter(code.tokens).edits())


class _Rewriter:
    def __init__(self, tokens: Sequence[Token]) -> None:
        self.tokens = tokens
        self.replacements: dict[int, str] = {}
        declarations = list(all_in(outline(tokens)))
        self.functions = [each for each in declarations if each.is_function]
        # A prototype may carry the qualifier that the definition lacks.
        self.on_device = {
            each.name for each in declarations if each.runs_on_device and not each.is_function
        }
        self.kernels = {each.name for each in self.functions if "__global__" in each.words}
        self.kernels -= {each.name for each in self.functions if "__global__" not in each.words}
        self.helpers = {each.name for each in self.functions if "__device__" in each.words}

    def edits(self) -> list[Edit]:
        index = 0
        while index < len(self.tokens):
            index = self._visit(index) + 1
        for function in self.functions:
            self._mark_side(function)
        return [
            Edit(self.tokens[index].start, self.tokens[index].end, text)
            for index, text in self.replacements.items()
        ]

    def _visit(self, index: int) -> int:
        """Rewrites what starts at `index`, and returns the last index that it dealt with."""
        text = self._text(index)
        if self._reads(index, "<", "<", "<") and self._text(index - 1) != "operator":
            self._launch(index)
            return index + 2
        if text == "__shared__":
            self._shared(index)
        elif text in _IN_GLOBAL_MEMORY:
            self._name_variables(index)
        elif self._makes_a_value(index) and self._stores_to_memory(index - 1):
            self._hold_result(index)
        elif text in self.kernels and self._is_plain_call(index):
            self._refuse(index, f"{text} is a kernel: launch it as {text}<<<grid, block>>>(...)")
        elif text == "void":
            self._keep_kernel_type(index)
        elif self._reads(index, "]", "=", "{") and self._text(index + 4) == "}":
            if _ZERO.fullmatch(self._text(index + 3)):  # vector_types.h knows only the plain one.
                self.replacements[index + 3] = "0"
        elif text in ptx.KEYWORDS:
            self._inline_ptx(index)
        return index

    def _text(self, index: int) -> str:
        return self.tokens[index].text if 0 <= index < len(self.tokens) else ""

    def _reads(self, index: int, *texts: str) -> bool:
        return all(self._text(index + offset) == text for offset, text in enumerate(texts))

    def _prepend(self, index: int, text: str) -> None:
        self.replacements[index] = text + self.replacements.get(index, self._text(index))

    def _erase(self, start: int, stop: int) -> None:
        self.replacements.update(dict.fromkeys(range(start, stop), ""))

    def _refuse(self, index: int, reason: str) -> None:
        # The space keeps it apart from a name that ends just before it.
        self._prepend(index, f' _Pragma("GCC error \\"{reason}\\"") ')

    def _is_plain_call(self, index: int) -> bool:
        before, after = self._text(index - 1), self._text(index + 1)
        return before in _BEFORE_A_STATEMENT - {")"} and after == "("

    def _makes_a_value(self, index: int) -> bool:
        """Whether this is the `f` of a device function's call, or the `Pack` of `Pack{…}`."""
        text = self._text(index)
        return text in self.helpers or (text.isidentifier() and self._text(index + 1) == "{")

    def _stores_to_memory(self, equals: int) -> bool:
        """Whether this is the `=` of `a[i] = `, `*(p) = ` or `*p = `, and of no declaration."""
        if self._text(equals) != "=":
            return False
        if self._text(equals - 1) == "]":
            opener = partner(self.tokens, equals - 1) or 0
            return self._text(opener - 1) not in ("auto", "&", "&&")
        starts_with_star = self._text(equals - 2) == "*" and self._text(equals - 3) in (
            ";",
            "{",
            "}",
        )
        return starts_with_star or self._text(equals - 1) == ")"

    def _hold_result(self, callee: int) -> None:
        """GCC does not instrument the store in `a[i] = f();` if `f` returns a struct."""
        opener = callee + 1
        if self._text(callee + 1) == "<":
            opener = (partner(self.tokens, callee + 1) or callee) + 1
        end = partner(self.tokens, opener) if self._text(opener) in ("(", "{") else None
        if end and self._text(end + 1) == ";":
            self._prepend(callee, "::gpulab::emulator::held(")
            self._prepend(end + 1, ")")

    def _keep_kernel_type(self, void: int) -> None:
        """Lets the runtime see a kernel's parameters before a cast to `void*` loses them."""
        star = void + 2 if self._text(void + 1) == "const" else void + 1
        start = void - 1 if self._text(void - 1) == "const" else void
        if self._text(start - 1) == "(" and self._reads(star, "*", ")"):
            cast, operand = start - 1, star + 2
        elif self._text(start - 2) == "reinterpret_cast" and self._reads(star, "*", ">", "("):
            cast, operand = start - 2, star + 3
        else:
            return
        name = operand
        while self._text(name) in ("&", "(", "::") or self._text(name + 1) == "::":
            name += 1
        takes_kernel = self._reads(cast - 2, "func", "=") or (
            self._text(cast - 2) in _LAUNCHES_BY_ADDRESS and self._text(cast - 1) == "("
        )
        if takes_kernel or self._text(name) in self.kernels:
            self._prepend(operand, "(void*)(::gpulab::emulator::KernelAddress)")

    def _inline_ptx(self, keyword: int) -> None:
        if call := ptx.as_call(self.tokens, keyword):
            self.replacements.update(call)
        else:
            self._refuse(keyword, ptx.REFUSAL)

    def _mark_side(self, function: Declaration) -> None:
        """Tells the compiler which rules hold in a function: the device's or the host's."""
        assert function.body is not None
        opener, closer = function.body.start, function.body[-1]
        if opener == closer:
            return  # The body never ends, and the compiler will say so.
        if function.runs_on_device:
            entry = " GPULAB_ENTER_KERNEL" if "__global__" in function.words else ""
            self.replacements[opener] = f"{{ GPULAB_BEGIN_DEVICE_CODE{entry} "
            if self._text(closer - 1) in (";", "{", "}"):  # Or the pragma would hide a missing `;`.
                self._prepend(closer, " GPULAB_END_DEVICE_CODE ")
        elif function.name in self.on_device or "constexpr" in function.words:
            return
        elif host_loops.only_compute(self.tokens, function.body):
            start = function.span.start
            while self._text(start) == "template":
                start = (partner(self.tokens, start + 1) or start) + 1
            if self._reads(start, "extern", '"C"'):
                start += 2
            if self._text(start).isidentifier():
                self._prepend(start, "GPULAB_WITHOUT_STEPS ")

    def _launch(self, opening: int) -> None:
        start = self._start_of_kernel(opening)
        closing = self._end_of_configuration(opening + 3)
        end = partner(self.tokens, closing + 3) if closing else None
        if start is None or closing is None or end is None:
            self._refuse(opening, _FORM_OF_A_LAUNCH)
            return
        parameters, arguments = self._forward_arguments(closing + 4, end)
        self._prepend(
            start, f"::gpulab::emulator::configure([=]({parameters}) GPULAB_PASS_THROUGH {{ "
        )
        self._erase(opening, opening + 3)
        self._prepend(opening, f"({arguments}); }}, ")
        self._erase(closing, closing + 3)
        self._prepend(closing, ")")

    def _start_of_kernel(self, end: int) -> int | None:
        """Walks back over `space::kernel<T>`, `(*pointer)` or `table[i]`."""
        index: int | None = end - 1
        while index is not None and index >= 0:
            text = self._text(index)
            if text in (">", "]"):
                opener = partner(self.tokens, index)
                index = None if opener is None else opener - 1
            elif text == ")":
                return partner(self.tokens, index)
            elif not text.isidentifier():
                return None
            elif self._text(index - 1) == "template":
                index -= 1
            elif self._text(index - 1) not in ("::", ".", "->"):
                return index
            elif self._text(index - 2) in _BEFORE_A_STATEMENT | {"return", ",", "?", ""}:
                return index - 1
            else:
                index -= 2
        return None

    def _end_of_configuration(self, start: int) -> int | None:
        for index in outermost(self.tokens, start, len(self.tokens)):
            if self._reads(index, ">", ">", ">", "("):
                return index
            if self._text(index) == ";":
                break
        return None

    def _forward_arguments(self, start: int, stop: int) -> tuple[str, str]:
        """The lambda's parameters, and the arguments with which it calls the kernel.

        `0`, `NULL` and `{1, 2}` get their type from the kernel's parameter and would lose that on
        the way through `auto`. They are written into the call itself.
        """
        items = split_at_commas(self.tokens, start, stop, templates=True)
        literals = {}
        for position, item in enumerate(items):
            text = " ".join(self._text(index) for index in item)
            if text in ("0", "NULL", "__null") or text.startswith("{"):
                literals[position] = text
        if not literals:
            return "auto&... gpulab_arguments", "gpulab_arguments..."
        for position in literals:
            self._erase(items[position].start, items[position].stop)
            self._prepend(items[position].start, "0")
        names = [f"gpulab_argument_{position}" for position in range(len(items))]
        return (
            ", ".join(f"auto& {name}" for name in names),
            ", ".join(literals.get(position, name) for position, name in enumerate(names)),
        )

    def _shared(self, keyword: int) -> None:
        """`__shared__ T a[4];` becomes `typedef T A[4]; static auto& a = shared<A>("a");`."""
        rest = outermost(self.tokens, keyword, len(self.tokens))
        end = next((index for index in rest if self._text(index) == ";"), None)
        if end is None:
            self._refuse(keyword, "this __shared__ declaration has no semicolon")
            return
        start = self._start_of_declaration(keyword)
        self._erase_storage_and_alignment(start, end)
        references = []
        for declarator in split_at_commas(self.tokens, start, end, templates=True):
            index = self._name_in(declarator)
            outer = outermost(self.tokens, declarator.start, declarator.stop, templates=True)
            if any(self._text(each) == "=" for each in outer):
                self._refuse(keyword, "a __shared__ variable cannot have an initialiser")
                return
            if index is None or index == keyword:
                self._refuse(keyword, "this __shared__ declaration has no name")
                return
            name = self._text(index)
            alias = self.replacements[index] = f"gpulab_type_{name}"
            memory = f'::gpulab::emulator::shared<{alias}>("{name}")'
            references.append(f"static auto& {name} = {memory}")
            if self._reads(index + 1, "[", "]"):
                references.append(
                    f"const bool gpulab_named_{name} = "
                    f'::gpulab::emulator::named_dynamic<{alias}>("{name}")'
                )
        self._erase(keyword, keyword + 1)
        self._prepend(start, "typedef ")
        self._prepend(end, "; " + "; ".join(references))

    def _start_of_declaration(self, index: int) -> int:
        """Walks back over the types and qualifiers that stand before a qualifier."""
        while index > 0:
            before = self._text(index - 1)
            opener = partner(self.tokens, index - 1) if before in (")", ">") else None
            if opener and (before == ">" or self._text(opener - 1) in ATTRIBUTES):
                index = opener
            elif before in _BEFORE_A_STATEMENT:
                break
            else:
                index -= 1
        return index

    def _name_in(self, declarator: range) -> int | None:
        """The index of the declared name, which in `float (*rows)[4]` is in parentheses."""
        for index in outermost(self.tokens, declarator.start, declarator.stop, templates=True):
            if self._text(index) == "(" and self._text(index - 1) not in ATTRIBUTES:
                return self._name_in(range(index + 1, partner(self.tokens, index) or index))
        return declared_name(self.tokens, declarator)

    def _name_variables(self, keyword: int) -> None:
        """Follows `__device__ int count;` with a call that tells the tracer of `count`."""
        start = keyword
        while self._text(start - 1) not in (";", "{", "}", ""):
            start -= 1
        before = {self._text(each) for each in range(start, keyword)}
        if before & (_NOT_A_TRACED_VARIABLE | _IN_GLOBAL_MEMORY):
            return
        has_initialiser = False
        for end in outermost(self.tokens, keyword, len(self.tokens)):
            text = self._text(end)
            has_initialiser |= text == "="
            opens = text in ("(", "{") and self._text(end - 1) not in _ALIGNMENT
            if text in _NOT_A_TRACED_VARIABLE or (opens and not has_initialiser):
                return
            if text == ";":
                break
        for item in split_at_commas(self.tokens, keyword + 1, end, templates=True):
            stop = next((each for each in item if self._text(each) == "="), item.stop)
            if (index := declared_name(self.tokens, range(item.start, stop))) is not None:
                words = {self._text(each) for each in range(start, end)}
                self._prepend(end, registration(self._text(index), words))

    def _erase_storage_and_alignment(self, start: int, end: int) -> None:
        """A typedef takes neither, and the runtime aligns every array generously."""
        for index in outermost(self.tokens, start, end):
            if self._text(index) in _STORAGE:
                self._erase(index, index + 1)
            elif self._text(index) in _ALIGNMENT and self._text(index + 1) == "(":
                self._erase(index, (partner(self.tokens, index + 1) or index) + 1)
