"""An extension on the emulator, built against the stand-ins for PyTorch's headers."""

from __future__ import annotations

import functools
import re
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from gpulab.emulator.frontend.pytorch import includes, operators
from gpulab.emulator.tracing.tables import Level
from gpulab.errors import CompileError, KernelError
from gpulab.runtime import cache, toolchain
from gpulab.runtime.build import Recipe, build_object
from gpulab.runtime.emulated import PRELUDE, EmulatedLibrary, Traced, recipe_for
from gpulab.runtime.extensions import gradients, registration, signatures
from gpulab.runtime.extensions.bindings import Bindings, Operator
from gpulab.runtime.extensions.bridge import Bridge, Request
from gpulab.runtime.extensions.failures import failed_check
from gpulab.runtime.extensions.session import Session
from gpulab.runtime.extensions.sources import CPP_FILE, words_of
from gpulab.runtime.extensions.tensors import HeldTensors, map_tensors
from gpulab.runtime.library import Program, Signature
from gpulab.runtime.output import c_output_to_python
from gpulab.runtime.source import Source

_ENTRY = "gpulab_call_extension"
_IMPORT = -1  # The index that runs the PYBIND11_MODULE and TORCH_LIBRARY blocks.
_BACKWARD_PARAMETERS = ("gradients", "saved", "saved_data", "needs_input_grad")
# The stand-ins need C++17, which takes nearly all older code too.
_FLAGS_TAKEN = ("-D", "-U", "-std=c++2", "-std=gnu++2")
_UNKNOWN_TO_STAND_INS = re.compile(
    r"'(?:class |struct )?(?:torch|at|c10|py|pybind11)(?:::\w+)*' has (?:no member|not been)"
    r"|(?:member of|in|in namespace) '(?:torch|at|c10|py|pybind11)(?:::\w+)*'"
)
_MAY_BE_MISSING = "If that is spelled as in PyTorch, the emulator's stand-in for PyTorch lacks it."
# The variable in `auto out = ...` or `torch::Tensor out(...)`.
_ASSIGNED = re.compile(r"(\w+)\s*=(?!=)|\bTensor\s+(\w+)\s*[({]")


class EmulatedExtension(EmulatedLibrary):
    def __init__(self, program: Program, *, is_for_rehearsals: bool = False) -> None:
        assert program.extension is not None
        self._extension = program.extension
        self._is_for_rehearsals = is_for_rehearsals
        try:
            super().__init__(replace(program, functions=(_ENTRY,)))
        except CompileError as error:
            if _UNKNOWN_TO_STAND_INS.search(str(error)):
                raise CompileError(f"{error}\n{_MAY_BE_MISSING}", error.line) from None
            raise
        self._entry = super().signature(_ENTRY)
        self._held = HeldTensors(self._machine)
        self._bridge = Bridge(self.handle, self._held.tensor_of)
        self._named_tensors: dict[str, torch.Tensor] = {}
        self._on_host: set[int] = set()  # Functions that take their tensors as they are.
        self._bindings = Bindings()
        self._signatures = self._import()

    @property
    def functions(self) -> Sequence[str]:
        return list(self._signatures)

    @property
    def attributes(self) -> Mapping[str, object]:
        return self._bindings.attributes

    def signature(self, name: str) -> Signature:
        return self._signatures[name]

    def trace(self, signature: Signature, arguments: Sequence[Any], level: Level) -> Traced:
        return super().trace(signature, arguments, level)._replace(tensors=self._named_tensors)

    def rehearse(self, signature: Signature, arguments: Sequence[Any]) -> list[int]:
        """Its tensors hold nothing. An extension may keep one, so a second copy of it is used."""
        if not self._takes_cuda_tensors(signature):
            return []
        if self._is_for_rehearsals:
            return super().rehearse(signature, arguments)
        return self._copy_for_rehearsals.rehearse(signature, arguments)

    def register_operators(self, functions: Mapping[str, Callable[..., Any]]) -> None:
        """CPU tensors get each operator's kernel for CUDA, if it has one."""
        declared = self._bindings.operators
        libraries: list[torch.library.Library] = []

        def undo() -> None:
            for library in libraries:
                library._destroy()

        defined = [name for name, operator in declared.items() if operator.schema]
        if declared:
            registration.replace_earlier(defined or [f"for {name}" for name in declared], undo)
        for name, operator in declared.items():
            libraries.append(torch.library.Library(name.partition("::")[0], "FRAGMENT"))
            try:
                self._register(libraries[-1], name, operator)
            except (RuntimeError, AttributeError) as error:
                raise CompileError(f"PyTorch cannot register {name}: {error}") from None

    def _register(self, library: torch.library.Library, name: str, operator: Operator) -> None:
        if operator.schema:
            library.define(operator.schema)
        if key := operator.chosen_key:
            kernel = self._kernel_for(name, operator.kernels[key])
            library.impl(name, kernel, "CPU" if key == "CUDA" else key)
        if "Meta" in operator.kernels:
            library.impl(name, self._kernel_for(name, operator.kernels["Meta"]), "Meta")

    def _kernel_for(self, name: str, index: int) -> Callable[..., Any]:
        plain_name, _, overload_name = name.partition(".")

        @functools.cache
        def signature() -> Signature:
            # Python may define the operator after the extension has implemented it.
            declared = signatures.from_schema(torch._C._get_schema(plain_name, overload_name))
            return signatures.signature_of(self._extension, _short(name), declared, index)

        def kernel(*positional: Any, **named: Any) -> Any:
            # The dispatcher leaves out arguments that equal their defaults.
            rest = signature().parameters[len(positional) :]
            others = [named.get(parameter.name, parameter.default) for parameter in rest]
            with c_output_to_python():
                return self.call(signature(), [*positional, *others])

        return kernel

    def _backward_of(self, index: int) -> gradients.Backward:
        declared = [signatures.Declared("Any", name) for name in _BACKWARD_PARAMETERS]
        signature = signatures.signature_of(self._extension, "backward", declared, index)

        def backward(arguments: Sequence[Any]) -> Any:
            with c_output_to_python():
                return self.call(signature, arguments)

        return backward

    def _recipe_of(self, program: Program) -> Recipe:
        extension = self._extension
        flags = [
            *program.emulator_flags,
            f"-DTORCH_EXTENSION_NAME={extension.name}",
        ]
        objects = [build_object(_support_recipe())]
        text = includes.without_includes(program.source.text)
        if extension.cuda and extension.cpp:
            cpp_text = includes.without_includes(extension.cpp.text) + extension.binding
            cpp_text = f'#line 1 "{CPP_FILE}"\n{cpp_text}'
            cpp = _recipe_with_torch("", cpp_text, extension.cpp, [*flags, *extension.cpp_flags])
            objects.append(program.build(cpp, build_object))
        else:
            text += extension.binding
        flags += program.flags if extension.cuda else extension.cpp_flags
        main = _recipe_with_torch(PRELUDE, program.with_entry_points(text), program.source, flags)
        return replace(main, objects=tuple(objects))

    def _load(self, program: Program, path: Path) -> None:
        if not self._is_for_rehearsals:
            super()._load(program, path)
            return
        with cache.temporary_folder("rehearsal") as folder:
            super()._load(program, Path(shutil.copy(path, folder)))

    @functools.cached_property
    def _copy_for_rehearsals(self) -> EmulatedExtension:
        return EmulatedExtension(self.program, is_for_rehearsals=True)

    def _import(self) -> dict[str, Signature]:
        """Runs the source's bindings, and returns the functions and operators that they declare."""
        try:
            self.call(replace(self._entry, index=_IMPORT, name="binding", parameters=()), [])
        except (KernelError, ValueError) as error:
            raise CompileError(str(error), getattr(error, "line", None)) from None
        found: dict[str, tuple[int, list[signatures.Declared]]] = {}
        for name, operator in self._bindings.operators.items():
            kernels = operator.kernels
            self._on_host.update(kernels[key] for key in ("CPU", "Meta") if key in kernels)
            if operator.schema and operator.chosen_key:
                declared = signatures.from_schema(torch._C.parse_schema(operator.schema))
                found.setdefault(_short(name), (kernels[operator.chosen_key], declared))
        found |= self._bindings.functions
        return {
            name: signatures.signature_of(self._extension, name, declared, index)
            for name, (index, declared) in found.items()
        }

    def _run(self, signature: Signature, arguments: Sequence[Any]) -> Any:
        session = Session(
            self._held, self._name_at, self._backward_of, is_rehearsal=self._is_for_rehearsals
        )
        self._named_tensors = session.named_tensors

        def serve(request: Request) -> object:
            self._held.let_go(self._bridge.released_handles())
            if self._bindings.can_serve(request):
                return self._bindings.serve(request)
            return session.serve(request)

        names = [parameter.name for parameter in signature.parameters]
        is_on_device = self._takes_cuda_tensors(signature)
        has_failed = True
        # A fault skips the destructor of a NoGradGuard.
        with self._machine.lock, torch.set_grad_enabled(torch.is_grad_enabled()):
            try:
                self._bridge.listen(serve)
                self._held.let_go(self._bridge.released_handles())
                named = dict(zip(names, arguments, strict=True))
                self._bridge.push(self._held.begin_call(named, is_on_device))
                super()._run(replace(self._entry, name=signature.name), [signature.index])
                has_failed = session.error is not None
            finally:
                self._bridge.stop_listening()
                self._held.let_go(self._bridge.released_handles())
                self._held.end_call(has_failed=has_failed)
        if session.error:
            raise self._exception_of(signature, session, *session.error)
        return session.result

    def _takes_cuda_tensors(self, signature: Signature) -> bool:
        return self._extension.cuda is not None and signature.index not in self._on_host

    def _without_data(self, arguments: Sequence[Any]) -> list[Any]:
        return [map_tensors(lambda tensor: tensor.to("meta"), argument) for argument in arguments]

    def _exception_of(
        self, signature: Signature, session: Session, kind: str, words: str, frames: Sequence[int]
    ) -> Exception:
        line = self._symbols.line(frames)
        message = f"{signature.name}: {words}"
        if line:
            message += f"\n{self.program.source.quote(line)}"
        if kind != "raised":
            return failed_check(kind, message, line)
        # An operation of PyTorch's has failed, which is a mistake and no refusal.
        return KernelError(message, line, getattr(session.raised, "kind", "exception"))

    def _name_at(self, frames: Sequence[int]) -> str:
        """What findings call a tensor that the source made there."""
        line = self._symbols.line(frames)
        if line is None:
            return "a new tensor"
        above = self.program.source.text.split("\n")[max(line - 4, 0) : line]
        code = re.sub(r"//.*", "", "\n".join(above)).rstrip().removesuffix(";")
        assigned = _ASSIGNED.search(code.rpartition(";")[2].rpartition("{\n")[2])
        return (assigned[1] or assigned[2]) if assigned else f"the tensor of line {line}"


def _short(operator: str) -> str:
    """ "add" for "space::add.out"."""
    return operator.partition("::")[2].partition(".")[0]


def _recipe_with_torch(
    includes_above: str, text: str, source: Source, flags: Sequence[str]
) -> Recipe:
    headers = tuple((name, includes.without_includes(header)) for name, header in source.headers)
    plain = recipe_for(
        f'{includes_above}#include "{includes.HEADER}"\n{text}',
        headers + operators.headers_for(set(words_of(source))),
        [*includes.macros_for(source.texts), *(f for f in flags if f.startswith(_FLAGS_TAKEN))],
        f'#include "{includes.PRELUDE_HEADER}"\n',
    )
    # With GCC, a static variable of the C++ library would keep the extension loaded for good.
    unloadable = () if toolchain.host_compiler().is_clang else ("-fno-gnu-unique",)
    return replace(
        plain,
        cpp_flags=(*plain.cpp_flags, *unloadable),
        include_folders=(*plain.include_folders, includes.INCLUDE_FOLDER),
    )


def _support_recipe() -> Recipe:
    """The part of the stand-ins that is the same for every extension."""
    files = sorted(includes.SOURCE_FOLDER.glob("*.cpp"))
    flags = () if toolchain.host_compiler().is_clang else ("-fno-gnu-unique",)
    return Recipe(
        "".join(f'#include "{file.name}"\n' for file in files),
        flags,
        (includes.INCLUDE_FOLDER, includes.SOURCE_FOLDER),
    )
