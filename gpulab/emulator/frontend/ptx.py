"""The only inline PTX that the emulator runs: `mma.sync` on halves, with float sums."""

from __future__ import annotations

import itertools
import re
from collections.abc import Sequence

from gpulab.cuda_source.tokens import Token, outermost, partner

KEYWORDS = {"asm", "__asm", "__asm__"}
REFUSAL = (
    "the emulator does not have inline PTX, "
    "except mma.sync m16n8k8 and m16n8k16 on halves with float sums"
)

_REGISTERS = r"\{(%\d+(?:,%\d+)*)\}"
_PRODUCT = re.compile(
    r"mma\.sync\.aligned\.m16n8k(8|16)\.row\.col\.f32\.f16\.f16\.f32" + ",".join([_REGISTERS] * 4)
)


def as_call(tokens: Sequence[Token], keyword: int) -> dict[int, str] | None:
    """New texts by token index, which make an `asm` statement a call. None if it is of other PTX.

    The operands stay where they are, and become the arguments of a lambda.
    """
    opener = next((i for i in range(keyword, len(tokens)) if tokens[i].text == "("), None)
    if opener is None or opener > keyword + 2 or (end := partner(tokens, opener)) is None:
        return None
    parts = list(outermost(tokens, opener + 1, end))
    operands = [index for index in parts if tokens[index].text == "("]
    strings = itertools.takewhile(lambda text: text[0] == '"', (tokens[i].text for i in parts))
    instructions = re.sub(r'"|\s|\\[nt]', "", "".join(strings)).removesuffix(";").split(";")
    products = [_product(each, len(operands)) for each in instructions]
    if None in products:
        return None

    parameters = ", ".join(f"auto&& operand_{number}" for number in range(len(operands)))
    body = " ".join(filter(None, products))
    return {
        **dict.fromkeys([*range(keyword, opener), *parts], ""),
        **{index: "(" if index == operands[0] else ", (" for index in operands},
        keyword: f"[]({parameters}) GPULAB_PASS_THROUGH {{ {body} }}",
    }


def _product(instruction: str, operands: int) -> str | None:
    match = _PRODUCT.fullmatch(instruction)
    if match is None or any(int(each) >= operands for each in re.findall(r"%(\d+)", instruction)):
        return None
    d, a, b, c = (each.replace("%", "operand_").split(",") for each in match.groups()[1:])
    depth = int(match[1])
    if [len(each) for each in (d, a, b, c)] != [4, depth // 4, depth // 8, 4]:
        return None
    # A depth of 8 is the first half of a depth of 16.
    rows, columns = ", ".join([*a, "0", "0"][:4]), ", ".join([*b, "0"][:2])
    results = " ".join(f"{name} = sum[{i}];" for i, name in enumerate(d))
    return (
        f"{{ float sum[] = {{{', '.join(c)}}}; "
        "::gpulab::emulator::multiply_registers(::gpulab::emulator::Format::half, sum, "
        f"make_uint4({rows}), make_uint2({columns})); {results} }}"
    )
