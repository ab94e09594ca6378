"""Small, awkward relatives of a problem, on which careless kernels break."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterator, Sequence

from gpulab.problems.problem import Problem

Sizes = dict[str, int]

_SMALL = 2**16  # The most elements in a tensor, for a case that should be traced.
_LARGE = 2**21  # The same for one that only has to run.
_FLOPS_FOR_AN_ELEMENT = 16

_WARP, _BLOCK, _LARGEST_BLOCK = 32, 256, 1024
# 2 is left out, for two values can lie so close that their variance is all rounding.
_TINY_PRIMES = (3, 5, 7)
_PRIMES = (7, 13, 19, 5, 3)
_PAST_A_WARP = (67, 45, 33)
_WHOLE_TILES = (256, 128)


def cases_for(problem: Problem, parameters: Collection[str]) -> list[Problem]:
    """The problem's own cases, or else made-up ones, the closest relative first.

    Those vary only the sizes that a function with these parameters is told.
    """
    given = problem._definition.cases
    if given is None:
        return _made_up_cases(problem, problem._sizes_in_inputs(parameters))
    cases = given(parameters) if callable(given) else given
    return [case if isinstance(case, Problem) else problem.but(**case) for case in cases]


def _made_up_cases(problem: Problem, names: Sequence[str]) -> list[Problem]:
    problem._blank_outputs()  # A reference that never works says so now.
    own = {name: int(problem.sizes[name]) for name in names}
    # A size such as a number of bins shapes no input. Kernels may well have a limit for it.
    limits = {name: own[name] for name in names if not _shapes_an_input(problem, name)}

    def relative(sizes: Sizes, most: int, shrinking: Collection[str]) -> Problem | None:
        allowed = {name: min(size, limits.get(name, size)) for name, size in sizes.items()}
        return _within(problem, allowed, most, shrinking)

    # It keeps each size's remainder, for kernels that take only whole tiles.
    closest = {name: min(size, 64 + size % 64) for name, size in own.items()}
    cases = [relative(closest, _SMALL, names), relative(dict.fromkeys(names, 1), _SMALL, ())]
    for sides in (_PRIMES, _PRIMES[::-1], _PAST_A_WARP):
        cases.append(relative(_deal(names, sides), _SMALL, names))
    for name, size in _one_size_at_a_time(own):
        others = [other for other in names if other != name]
        cases.append(relative(_deal(others, _TINY_PRIMES) | {name: size}, _LARGE, [name]))
    cases.append(relative(_deal(names, _WHOLE_TILES), _LARGE, names))

    valid = list(dict.fromkeys(case for case in cases if case is not None)) or [problem]
    if not all(map(callable, problem._definition.inputs.values())):
        odd = relative(_deal(names, _PRIMES), _SMALL, names) or valid[0]
        # A kernel that takes only whole tiles refuses the odd one.
        for case, values in itertools.product((odd, valid[0]), ("large", "negative")):
            valid.append(case.but(values=values))
    return list(dict.fromkeys(valid))


def _one_size_at_a_time(own: Sizes) -> Iterator[tuple[str, int]]:
    for name, size in own.items():
        for awkward in (1, _WARP + 1, _BLOCK + 1, _LARGEST_BLOCK + 1, size):
            yield name, awkward


def _deal(names: Sequence[str], sides: Sequence[int]) -> Sizes:
    return dict(zip(names, itertools.cycle(sides)))


def _shapes_an_input(problem: Problem, name: str) -> bool:
    def shapes(case: Problem) -> list[object]:
        return [blank.shape for blank in case._blank_inputs().values()]

    try:
        return shapes(problem) != shapes(problem.but(**{name: 2 * problem.sizes[name]}))
    except ValueError:
        return False


def _within(
    problem: Problem, sizes: Sizes, most: int, shrinking: Collection[str]
) -> Problem | None:
    """The problem at these sizes, with the largest that may shrink halved until it is small.

    None if the reference or an input makes no sense there, as for the top 5 of 3 values.
    """
    sizes = dict(sizes)
    try:
        while True:
            case = problem.but(**sizes)
            largest = max(shrinking, key=sizes.__getitem__, default=None)
            if largest is None or sizes[largest] == 1 or _is_within(case, most):
                break
            sizes[largest] //= 2
        if _is_within(case, _LARGE):
            case._answers(case.inputs())  # Some mistakes show only with real values.
        is_empty = any(blank.numel() == 0 for blank in case._blank_outputs().values())
    except ValueError:
        return None
    return None if is_empty else case


def _is_within(case: Problem, most: int) -> bool:
    # The inputs come first, since finding the outputs may take a real run.
    if any(blank.numel() > most for blank in case._blank_inputs().values()):
        return False
    return case._elements() <= most and case.flops <= _FLOPS_FOR_AN_ELEMENT * most
