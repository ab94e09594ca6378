"""`%%cuda`: `gpulab.compile` for a cell."""

from __future__ import annotations

import keyword
import shlex
from typing import TYPE_CHECKING

from gpulab.runtime import toolchain
from gpulab.runtime.module import Module, compile, default_device

if TYPE_CHECKING:
    from IPython.core.interactiveshell import InteractiveShell


def load_ipython_extension(shell: InteractiveShell) -> None:
    """Called by `%load_ext gpulab`."""

    def cuda(line: str, cell: str) -> None:
        """%%cuda [name] [nvcc flags]

        Compiles the cell, and puts the module in the variable `name` (by default, `module`).
        """
        words = shlex.split(line)
        name = words.pop(0) if words and not words[0].startswith("-") else "module"
        # Not UsageError: nbval lets a cell pass that raises it.
        if not name.isidentifier() or keyword.iskeyword(name):
            raise ValueError(f"{name!r} cannot name a variable: write, say, %%cuda my_kernel")
        if strays := [word for word in words if not word.startswith("-")]:
            raise ValueError(f"%%cuda takes one name and then flags, and {strays[0]!r} is neither")
        if isinstance(shell.user_ns.get(name), Module):
            del shell.user_ns[name]  # Or after a failure, later cells would test the old code.
        # The empty line stands for `%%cuda`, so that messages count lines as the editor does.
        module = shell.user_ns[name] = compile("\n" + cell, name=name, flags=words)
        place = "the GPU" if default_device().type == "cuda" else "the emulator"
        print(
            f"Compiled for {place}: {', '.join(f'{name}.{each}' for each in dir(module)) or name}"
        )

    shell.register_magic_function(cuda, "cell")
    toolchain.put_on_path("ninja")  # For cells that call load_inline themselves.
