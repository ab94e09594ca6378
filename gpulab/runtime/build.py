"""Builds shared libraries with `load_inline`, and keeps them in a cache named by content."""

from __future__ import annotations

import logging
import os
import re
import shlex
import sys
import sysconfig
import tempfile
import uuid
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from gpulab.emulator.frontend.recipe import (
    AGGREGATE_VECTORS,
    FRONT_END_FOLDER,
    may_need_aggregates,
    preprocessor_flags,
)
from gpulab.emulator.frontend.translation import (
    PRELUDE_FILE,
    PreprocessingFailed,
    Translation,
    flags_after,
    translate,
)
from gpulab.runtime import cache, toolchain, unloading
from gpulab.runtime.direct_build import (
    HEADER_PATTERNS,
    BuildFailed,
    keep_line_tables,
    link_prelude,
    precompiled_prelude,
    run_compiler,
)
from gpulab.runtime.source import digest, folder_digest

_COMMON_FLAGS = ("-std=c++17",)  # torch's own choice changes between its releases.
_MACRO_FLAGS = ("-D", "-U")

# With nvcc and no GPU, torch would greet a learner with this in red, though the emulator is fine.
logging.getLogger("torch.utils.cpp_extension").addFilter(
    lambda record: not record.getMessage().startswith("No CUDA runtime is found")
)


@dataclass(frozen=True)
class Recipe:
    cpp_source: str
    cpp_flags: tuple[str, ...]
    include_folders: tuple[Path, ...]
    headers: tuple[tuple[str, str], ...] = ()
    cuda_source: str = ""
    cuda_flags: tuple[str, ...] = ()
    nvcc: toolchain.Compiler | None = None
    objects: tuple[Path, ...] = ()  # From `build_object`, to be linked in.
    link_flags: tuple[str, ...] = ()
    uses_torch: bool = False  # Its real headers, which choose the C++ standard.
    # With a prelude, `cpp_source` is CUDA for the emulator, and these includes stand before it.
    prelude: str = ""


def build(recipe: Recipe) -> Path:
    """Returns the recipe's library, and builds it only if the cache lacks it."""
    return _with_fitting_vectors(_library, recipe)


def build_object(recipe: Recipe) -> Path:
    """Returns the recipe's C++ source as an object file, for a library of several sources."""
    return _with_fitting_vectors(_object, recipe)


def _with_fitting_vectors(make: Callable[[Recipe], Path], recipe: Recipe) -> Path:
    try:
        return make(recipe)
    except BuildFailed as failure:
        if not (recipe.prelude and may_need_aggregates(str(failure))):
            raise
    return make(replace(recipe, cpp_flags=(*recipe.cpp_flags, AGGREGATE_VECTORS)))


def _library(recipe: Recipe) -> Path:
    name = f"{_key(recipe)}.so"
    if library := cache.find(name):
        return library
    precompiled = _precompiled(recipe)  # Not under our lock, which it may share.
    with cache.locked(name):
        return cache.find(name) or _build_uncached(recipe, name, precompiled)


def _object(recipe: Recipe) -> Path:
    name = f"{_key(recipe)}.o"
    if found := cache.find(name):
        return found
    precompiled = _precompiled(recipe)
    with cache.locked(name):
        return cache.find(name) or _compile_object(recipe, name, precompiled)


def _precompiled(recipe: Recipe) -> Path | None:
    return precompiled_prelude(recipe.prelude, recipe.cpp_flags, recipe.include_folders)


def _key(recipe: Recipe) -> str:
    return digest(
        [
            repr((recipe.prelude, recipe.cpp_source, recipe.cpp_flags, recipe.headers)),
            repr((recipe.cuda_source, recipe.cuda_flags, recipe.nvcc)),
            repr((recipe.link_flags, recipe.uses_torch)),
            repr((toolchain.host_compiler(), toolchain.nvcc_host_compiler())),
            torch.__version__,
            folder_digest(FRONT_END_FOLDER, ("*.py",)) if recipe.prelude else "",
            *(path.name for path in recipe.objects),
            *(folder_digest(folder, HEADER_PATTERNS) for folder in recipe.include_folders),
        ]
    )


def _build_uncached(recipe: Recipe, name: str, precompiled: Path | None) -> Path:
    """Each attempt has a fresh folder and name, so torch remembers nothing of a failed one."""
    with cache.temporary_folder(name) as folder:
        _write_headers(recipe, folder)
        link_prelude(precompiled, folder)
        library = _load_inline(_translated(recipe, folder), folder)
        if not recipe.nvcc:
            unloading.take_over_from_torch(library)
        keep_line_tables(library, name)
        return cache.keep(name, library)


def _compile_object(recipe: Recipe, name: str, precompiled: Path | None) -> Path:
    with cache.temporary_folder(name) as folder:
        _write_headers(recipe, folder)
        link_prelude(precompiled, folder)
        recipe = _translated(recipe, folder)
        (folder / "main.cpp").write_text(recipe.cpp_source, encoding="utf-8")
        command = [
            *(toolchain.host_compiler().path, "-fPIC", *_COMMON_FLAGS, "-fvisibility=hidden"),
            *(f"-I{path}" for path in recipe.include_folders),
            *("-isystem", sysconfig.get_path("include")),  # As load_inline does, for Python.h.
            *(*recipe.cpp_flags, "-c", "main.cpp", "-o", name),
        ]
        run_compiler(command, folder)
        return cache.keep(name, folder / name)


def _translated(recipe: Recipe, folder: Path) -> Recipe:
    """The recipe with its CUDA made into C++, if it is for the emulator."""
    if not recipe.prelude:
        return recipe
    flags = tuple(flags_after(recipe.cpp_flags))
    return replace(recipe, cpp_source=_translate(recipe, folder).text, cpp_flags=flags)


def compiled_texts(recipe: Recipe) -> Mapping[str, str]:
    """The files of an emulated source as the compiler saw them, for the columns that it reports."""
    with tempfile.TemporaryDirectory() as folder:
        _write_headers(recipe, Path(folder))
        return _translate(recipe, Path(folder)).own_texts


def _translate(recipe: Recipe, folder: Path) -> Translation:
    compiler = toolchain.host_compiler()
    flags = [
        *(*_COMMON_FLAGS, *preprocessor_flags(clang=compiler.is_clang)),
        *(flag for flag in recipe.cpp_flags if flag.startswith((*_MACRO_FLAGS, "-std="))),
        *(f"-I{path}" for path in recipe.include_folders),
        *("-isystem", sysconfig.get_path("include")),
        "-iquote.",  # A stand-in header may include one of the recipe's.
    ]
    (folder / "source.cu").write_text(recipe.cpp_source, encoding="utf-8")
    try:
        return translate(compiler.path, "source.cu", flags, folder, recipe.prelude)
    except PreprocessingFailed as failure:
        raise BuildFailed(str(failure)) from None


def _write_headers(recipe: Recipe, folder: Path) -> None:
    for file_name, text in ((PRELUDE_FILE, recipe.prelude), *recipe.headers):
        (folder / file_name).write_text(text, encoding="utf-8")


def _load_inline(recipe: Recipe, folder: Path) -> Path:
    from torch.utils import cpp_extension  # Slow to import, and a cached build does not need it.

    toolchain.put_ninja_on_path()
    name = f"gpulab_{uuid.uuid4().hex}"
    if recipe.uses_torch:
        print("Compiling with PyTorch's headers, which takes a minute or two.", file=sys.stderr)
    standard = () if recipe.uses_torch else _COMMON_FLAGS
    link_flags = []
    if recipe.nvcc:
        cpp_extension.CUDA_HOME = str(toolchain.cuda_home(recipe.nvcc))
        os.environ["PYTORCH_NVCC"] = _quote([recipe.nvcc.path])[0]
        link_flags = toolchain.cuda_runtime_flags(recipe.nvcc)
    elif sys.platform == "darwin":
        link_flags = ["-undefined", "dynamic_lookup"]
    link_flags += recipe.link_flags

    def hide_abi_warning(record: logging.LogRecord) -> bool:
        return False  # It warns of any compiler that is not called g++.

    logger = logging.getLogger(cpp_extension.__name__)
    logger.addFilter(hide_abi_warning)
    try:
        cpp_extension.load_inline(
            name,
            cpp_sources=recipe.cpp_source,
            cuda_sources=recipe.cuda_source,
            extra_cflags=_quote([*standard, "-fvisibility=hidden", *recipe.cpp_flags]),
            extra_cuda_cflags=_quote([*standard, *_nvcc_flags(), *recipe.cuda_flags]),
            extra_include_paths=[str(path) for path in recipe.include_folders],
            # The `#` ends the shell command before torch's own libraries. Most builds need none,
            # they slow the link down, and torch does not quote their folder.
            extra_ldflags=[
                *_quote([*map(str, recipe.objects), *link_flags, "-o", f"{name}.so"]),
                "#",
            ],
            build_directory=str(folder),
            is_python_module=False,
            no_implicit_headers=True,
        )
    except RuntimeError as error:
        if full := re.search("No space left on device|Disk quota exceeded", str(error)):
            raise cache.unusable(full[0]) from None
        raise BuildFailed(str(error)) from None
    except OSError as error:
        if not (folder / f"{name}.so").exists():
            raise
        raise BuildFailed(f"{error} {error.__cause__}") from None  # Built, but it does not load.
    finally:
        logger.removeFilter(hide_abi_warning)
    return folder / f"{name}.so"


def _nvcc_flags() -> list[str]:
    flags = ["-Xcompiler=-fvisibility=hidden"]
    # With two threads, nvcc preprocesses for the host and for the device at once. It then sends
    # their output to temporary files, by a shell command that does not quote the path.
    temporary = os.environ.get("TMPDIR") or "/tmp"
    if shlex.quote(temporary) == temporary:
        flags.append("--threads=2")
    return flags


def _quote(flags: Iterable[str]) -> list[str]:
    """torch pastes flags as they are into a ninja file, which hands them to a shell."""
    return [shlex.quote(flag).replace("$", "$$") for flag in flags]
