"""`load_inline`, with the arguments of PyTorch's."""

from __future__ import annotations

import os
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from gpulab.emulator import devices
from gpulab.runtime.extensions.sources import Extension
from gpulab.runtime.library import Program
from gpulab.runtime.module import Module
from gpulab.runtime.source import Source

Texts = str | Sequence[str] | None
Flags = Sequence[str] | None


def load_inline(
    name: str,
    cpp_sources: Texts,
    cuda_sources: Texts = None,
    sycl_sources: Texts = None,
    functions: str | Sequence[str] | Mapping[str, str] | None = None,
    extra_cflags: Flags = None,
    extra_cuda_cflags: Flags = None,
    extra_sycl_cflags: Flags = None,
    extra_ldflags: Flags = None,
    extra_include_paths: Sequence[str | os.PathLike[str]] | None = None,
    build_directory: str | os.PathLike[str] | None = None,
    verbose: bool = False,
    with_cuda: bool | None = None,
    with_sycl: bool | None = None,
    is_python_module: bool = True,
    with_pytorch_error_handling: bool = True,
    keep_intermediates: bool = True,
    use_pch: bool = False,
    no_implicit_headers: bool = False,
    gil_not_used: bool = False,
    *,
    gpu: str | None = None,
) -> Module:
    """Builds a PyTorch extension, as `torch.utils.cpp_extension.load_inline` does.

    CUDA tensors run its functions on the GPU, and CPU tensors on the emulator, which plays `gpu`.
    Builds go to gpulab's own cache, so the arguments about building, logging and the GIL
    have no effect.
    Raises CompileError.
    """
    if not isinstance(name, str) or not name.isidentifier():
        raise ValueError(f"name must be an identifier, such as 'my_extension', not {name!r}")
    if sycl_sources or with_sycl:
        raise ValueError("gpulab builds C++ and CUDA, and not SYCL")
    devices.flags_for(gpu)  # Refuses an unknown name, also where a real GPU would ignore it.
    bound = None
    if functions is not None:
        bound = tuple(dict.fromkeys([functions] if isinstance(functions, str) else functions))
        for function in bound:
            if not isinstance(function, str) or not function.isidentifier():
                raise ValueError(f"{function!r} is not the name of a function at file scope")

    cpp_flags, cpp_folders = _split_flags("extra_cflags", extra_cflags)
    cuda_flags, cuda_folders = _split_flags("extra_cuda_cflags", extra_cuda_cflags)
    _require_list("extra_include_paths", extra_include_paths)
    folders = [Path(folder) for folder in extra_include_paths or ()]
    # PyTorch writes the sources into its build folder, so headers there are found too.
    here = Path(build_directory) if build_directory else Path.cwd()
    cuda_text, cpp_text = _joined("cuda_sources", cuda_sources), _joined("cpp_sources", cpp_sources)
    cuda = Source.read(cuda_text, here, [*folders, *cuda_folders]) if cuda_text else None
    cpp = Source.read(cpp_text, here, [*folders, *cpp_folders], prefix="cpp")
    extension = Extension(
        name,
        cuda,
        cpp if cpp_text.strip() or bound is not None or cuda is None else None,
        bound,
        cpp_flags,
        _words("extra_ldflags", extra_ldflags),
        is_inline=True,
        has_implicit_headers=not no_implicit_headers,
    )
    return Module(Program(cuda or cpp, (), cuda_flags, gpu, extension), name)


def _joined(label: str, texts: Texts) -> str:
    parts = [texts] if isinstance(texts, str) else texts or []
    if not isinstance(parts, Sequence) or not all(isinstance(part, str) for part in parts):
        raise TypeError(f"{label} must be the source's text, or a list of texts")
    return "\n".join(parts)


def _require_list(label: str, given: object) -> None:
    if isinstance(given, str):
        raise TypeError(f"{label} must be a list, such as [{given!r}]")


def _words(label: str, flags: Flags) -> tuple[str, ...]:
    """PyTorch hands its flags to a shell, so one may hold several, as "-O3 -lineinfo" does."""
    _require_list(label, flags)
    return tuple(word for flag in flags or () for word in shlex.split(flag))


def _split_flags(label: str, flags: Flags) -> tuple[tuple[str, ...], list[Path]]:
    """The flags without their -I, and the folders that those name."""
    others, folders = [], []
    words = iter(_words(label, flags))
    for word in words:
        if word in ("-I", "-D", "-U"):
            word += next(words, "")
        if word.startswith("-I"):
            folders.append(Path(word.removeprefix("-I")))
        else:
            others.append(word)
    return tuple(others), folders
