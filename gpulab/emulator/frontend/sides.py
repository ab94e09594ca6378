"""Joins what a source says to the device and what it says to the host into one program.

nvcc reads a source twice, with `__CUDA_ARCH__` and without. The emulator compiles it once, so it
takes the device's reading, and puts the host's into the functions that the host runs.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from gpulab.emulator.frontend.expanded import Edit, Expanded
from gpulab.emulator.frontend.outline import Declaration, functions_in, outline

_ON_DEVICE = "__builtin_is_constant_evaluated() || ::gpulab::emulator::is_on_device()"


def joined(device: Expanded, host: Expanded) -> Expanded:
    joiner = _Joiner(device, host)
    return device.edited(joiner.edits(outline(device.tokens), outline(host.tokens), None))


def empty_kernels(code: Expanded) -> dict[tuple[str, int], int]:
    """The kernels that an `#if` may have emptied: the place of each end, and its position."""
    return {
        code.place(closer): closer
        for opener, closer, size in _kernel_bodies(code)
        if size == 0 and code.place(opener) != code.place(closer)
    }


def with_warnings(device: Expanded, other: Expanded, architecture: int) -> Expanded:
    """Puts a warning into each kernel that is empty, but not on the other architecture."""
    empty = empty_kernels(device)
    filled = {other.place(closer) for _, closer, size in _kernel_bodies(other) if size}
    call = f"::gpulab::emulator::warn_of_empty_kernel(__func__, {architecture});"
    return device.edited(Edit(empty[place], empty[place], call) for place in filled & empty.keys())


def _kernel_bodies(code: Expanded) -> Iterator[tuple[int, int, int]]:
    """The positions of each kernel's braces, and the number of tokens between them."""
    for function in functions_in(outline(code.tokens)):
        if function.body and "__global__" in function.words:
            opener, closer = code.tokens[function.body.start], code.tokens[function.body[-1]]
            yield opener.start, closer.start, len(function.body) - 2


class _Joiner:
    def __init__(self, device: Expanded, host: Expanded) -> None:
        self.device = device
        self.host = host

    def edits(
        self, on_device: Sequence[Declaration], on_host: Sequence[Declaration], end: int | None
    ) -> Iterator[Edit]:
        """The edits for one scope. `end` is the position of its closing brace, if it has one."""
        twins = dict(zip(_identities(self.device, on_device), on_device, strict=True))
        device_names = {declaration.name for declaration in on_device}
        host_only = ""
        for identity, declaration in zip(_identities(self.host, on_host), on_host, strict=True):
            twin = twins.get(identity)
            if twin is None:
                if declaration.name not in device_names:
                    host_only += _with_marker(self.host, declaration.span)
                continue
            if host_only:
                yield self._insertion(self.device.tokens[twin.span.start].start, host_only)
                host_only = ""
            yield from self._join(twin, declaration)
        if host_only:
            yield self._insertion(len(self.device.text) if end is None else end, host_only)

    def _insertion(self, position: int, text: str) -> Edit:
        return Edit(position, position, text + self.device.marker(position))

    def _join(self, on_device: Declaration, on_host: Declaration) -> Iterator[Edit]:
        if on_device.body is None or on_host.body is None:
            return
        opener = self.device.tokens[on_device.body.start]
        closer = self.device.tokens[on_device.body[-1]]
        if on_device.members is not None:
            yield from self.edits(on_device.members, on_host.members or (), closer.start)
            return
        words = _words(self.device, on_device.body)
        if not on_device.runs_on_host or words == _words(self.host, on_host.body):
            return
        host_body = _with_marker(self.host, on_host.body) + self.device.marker(closer.start)
        if on_device.runs_on_device:
            yield Edit(opener.start, opener.start, f"{{ if ({_ON_DEVICE}) ")
            yield Edit(closer.start, closer.end, f"}} else {host_body} }}")
        elif "__device__" not in words:  # A lambda for the device keeps the device's reading.
            yield Edit(opener.start, closer.end, host_body)


def _identities(code: Expanded, declarations: Sequence[Declaration]) -> list[object]:
    """What tells declarations apart. One macro may make several overloads on one line."""
    places = [
        (declaration.name, code.place(code.tokens[declaration.span[-1]].start))
        for declaration in declarations
    ]
    seen: dict[object, int] = {}
    identities: list[object] = []
    for place in places:
        seen[place] = seen.get(place, 0) + 1
        identities.append((place, seen[place]))
    return identities


def _words(code: Expanded, span: range) -> list[str]:
    return [token.text for token in code.tokens[span.start : span.stop]]


def _with_marker(code: Expanded, span: range) -> str:
    start, stop = code.tokens[span.start].start, code.tokens[span[-1]].end
    return code.marker(start) + code.text[start:stop]
