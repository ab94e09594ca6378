"""Builds shared libraries with `load_inline`, and keeps them in a cache named by content."""

from __future__ import annotations

import functools
import logging
import os
import shlex
import shutil
import tempfile
import uuid
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import filelock
import platformdirs
import torch

from gpulab.errors import CompileError
from gpulab.runtime import toolchain
from gpulab.runtime.source import digest

_COMMON_FLAGS = ("-std=c++17",)  # torch's own choice changes between its releases.


class BuildFailed(Exception):
    """Carries the whole log. Callers reduce it to a CompileError."""


@dataclass(frozen=True)
class Recipe:
    cpp_source: str
    cpp_flags: tuple[str, ...]
    include_folders: tuple[Path, ...]
    headers: tuple[tuple[str, str], ...] = ()
    cuda_source: str = ""
    cuda_flags: tuple[str, ...] = ()
    nvcc: toolchain.Compiler | None = None


def cache_folder() -> Path:
    chosen = os.environ.get("GPULAB_CACHE")
    return (
        Path(chosen).expanduser().absolute() if chosen else platformdirs.user_cache_path("gpulab")
    )


def build(recipe: Recipe) -> Path:
    """Returns the recipe's library, and builds it only if the cache lacks it."""
    library = cache_folder() / f"{_key(recipe)}.so"
    if library.exists():
        return library
    try:
        library.parent.mkdir(parents=True, exist_ok=True)
        # The system drops this lock when its holder dies; torch's own lock file outlives a kill.
        with filelock.FileLock(library.with_suffix(".lock")):
            if not library.exists():
                _build_into(library, recipe)
    except OSError as error:
        raise CompileError(
            f"Cannot build in the cache {library.parent} ({error.strerror or error}): "
            "make room there, or set GPULAB_CACHE to another folder."
        ) from error
    return library


def _key(recipe: Recipe) -> str:
    return digest(
        [
            repr((recipe.cpp_source, recipe.cpp_flags, recipe.headers)),
            repr((recipe.cuda_source, recipe.cuda_flags, recipe.nvcc)),
            repr((toolchain.host_compiler(), os.environ.get("CC"), torch.__version__)),
            *map(_folder_digest, recipe.include_folders),
        ]
    )


@functools.cache
def _folder_digest(folder: Path) -> str:
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return digest(path.read_text(encoding="utf-8") for path in files)


def _build_into(library: Path, recipe: Recipe) -> None:
    """Each attempt has a fresh folder and name, so torch remembers nothing of a failed one."""
    for abandoned in library.parent.glob(f"{library.stem}-*"):
        shutil.rmtree(abandoned, ignore_errors=True)
    with tempfile.TemporaryDirectory(
        prefix=f"{library.stem}-", dir=library.parent, ignore_cleanup_errors=True
    ) as name:
        folder = Path(name)
        for file_name, text in recipe.headers:
            (folder / file_name).write_text(text, encoding="utf-8")
        _load_inline(recipe, folder).replace(library)


def _load_inline(recipe: Recipe, folder: Path) -> Path:
    from torch.utils import cpp_extension  # Slow to import, and a cached build does not need it.

    toolchain.put_ninja_on_path()
    name = f"gpulab_{uuid.uuid4().hex}"
    link_flags = []
    if recipe.nvcc:
        cpp_extension.CUDA_HOME = str(toolchain.cuda_home(recipe.nvcc))
        os.environ["PYTORCH_NVCC"] = _quote([recipe.nvcc.path])[0]
        link_flags = toolchain.cuda_runtime_flags(recipe.nvcc)
    elif os.uname().sysname == "Darwin":
        link_flags = ["-undefined", "dynamic_lookup"]

    def hide_abi_warning(record: logging.LogRecord) -> bool:
        return False  # It is about linking to libtorch, which these libraries never do.

    logger = logging.getLogger(cpp_extension.__name__)
    logger.addFilter(hide_abi_warning)
    try:
        cpp_extension.load_inline(
            name,
            cpp_sources=recipe.cpp_source,
            cuda_sources=recipe.cuda_source,
            extra_cflags=_quote([*_COMMON_FLAGS, "-fvisibility=hidden", *recipe.cpp_flags]),
            extra_cuda_cflags=_quote(
                [*_COMMON_FLAGS, "-Xcompiler=-fvisibility=hidden", *recipe.cuda_flags]
            ),
            extra_include_paths=[str(path) for path in recipe.include_folders],
            # The `#` ends the shell command before torch's own libraries. None is needed, they
            # slow the link down, and torch does not quote their folder.
            extra_ldflags=[*_quote([*link_flags, "-o", f"{name}.so"]), "#"],
            build_directory=str(folder),
            is_python_module=False,
            no_implicit_headers=True,
        )
    except RuntimeError as error:
        raise BuildFailed(str(error)) from None
    except OSError as error:
        if not (folder / f"{name}.so").exists():
            raise
        raise BuildFailed(f"{error} {error.__cause__}") from None  # Built, but it does not load.
    finally:
        logger.removeFilter(hide_abi_warning)
    return folder / f"{name}.so"


def _quote(flags: Iterable[str]) -> list[str]:
    """torch pastes flags as they are into a ninja file, which hands them to a shell."""
    return [shlex.quote(flag).replace("$", "$$") for flag in flags]
