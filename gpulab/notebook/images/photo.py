"""Puts a learner's own picture through a kernel."""

from __future__ import annotations

import contextlib
from pathlib import Path
from typing import Any

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image, ImageOps, UnidentifiedImageError

from gpulab.checking import candidates, harness
from gpulab.checking.running import run_once
from gpulab.errors import KernelError, UnsupportedInput
from gpulab.notebook.images.samples import NOT_A_NUMBER, require_images, show_plane
from gpulab.notebook.picture import DPI, WIDTH_INCHES, Picture
from gpulab.problems.convolution import Conv
from gpulab.problems.images import ImageProblem
from gpulab.problems.tensors import require_integer
from gpulab.runtime.module import default_device, name_of

_MOST_MAPS = 3
_SMALLER_SIDES = (1024, 512, 256, 192, 128, 96, 64, 48, 32)


def load_photo(path: str | Path, longest_side: int = 256) -> torch.Tensor:
    """A photo as float32 from 0 to 1, of shape (1, 1 or 3, height, width).

    A larger picture is shrunk to `longest_side`, and what is transparent becomes white.
    """
    require_integer("longest_side", longest_side, at_least=1)
    try:
        with _open(Path(path).expanduser()) as file:
            image = ImageOps.exif_transpose(file)  # Phones store many photos on their side.
    except FileNotFoundError:
        raise FileNotFoundError(f"there is no file {path} in {Path.cwd()}") from None
    except (OSError, ValueError, EOFError, Image.DecompressionBombError) as error:
        raise ValueError(f"{path} cannot be read as a PNG, JPEG, WebP or HEIC: {error}") from None
    if image.mode.startswith("I"):  # 16-bit grey, which `convert` would clip.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    white = Image.new("RGBA", image.size, "white")
    image = Image.alpha_composite(white, image.convert("RGBA")).convert(mode)
    image.thumbnail((longest_side, longest_side))
    pixels = torch.tensor(np.atleast_3d(np.asarray(image))) / 255
    return pixels.permute(2, 0, 1)[None].contiguous()


def _open(path: Path) -> Image.Image:
    try:
        return Image.open(path, formats=("PNG", "JPEG", "WEBP"))
    except UnidentifiedImageError:
        import pillow_heif  # It loads large libraries, and most photos do not need them.

        pillow_heif.register_heif_opener()
        return Image.open(path, formats=("HEIF",))


def show_photo(
    kernel: harness.Kernel,
    problem: ImageProblem,
    path: str | Path,
    *,
    longest_side: int = 256,
    **settings: Any,
) -> Picture:
    """Runs a kernel on a photo in place of the problem's input, and draws the result."""
    require_images(problem)
    candidates.require_known_settings([kernel], problem, settings)
    photo = load_photo(path, longest_side)
    try:
        resized, y = _run_on(photo, kernel, problem, settings)
    except (UnsupportedInput, KernelError) as error:
        if isinstance(error, KernelError) and error.kind not in ("invalid-launch", "limit"):
            raise
        side = _side_that_fits(kernel, problem, path, max(photo.shape[2:]), settings)
        if side is None:
            raise
        size = f"{photo.shape[2]}×{photo.shape[3]}"
        error.args = (f"{error}\nThe photo is {size}. Pass longest_side={side}, which fits.",)
        raise

    results = y[:_MOST_MAPS] if isinstance(resized, Conv) else y[None]
    figure = Figure(figsize=(WIDTH_INCHES, 2.9), dpi=DPI, layout="constrained")
    figure.suptitle(f"{name_of(kernel)}: {resized._describe_operation()}", size=11)
    first, *others = figure.subplots(1, 1 + len(results))
    _show_colours(first, photo[0])
    first.set_title(f"input, {photo.shape[2]}×{photo.shape[3]}", size=9)
    for index, (axes, result) in enumerate(zip(others, results, strict=True)):
        if isinstance(resized, Conv):
            show_plane(axes, result, signed=True)
        else:
            _show_colours(axes, result)
        label = f"map {index}" if isinstance(resized, Conv) else "output"
        axes.set_title(f"{label}, {y.shape[1]}×{y.shape[2]}", size=9)
    return Picture.of(figure, f"{Path(path).name} before and after {name_of(kernel)}")


def _run_on(
    photo: torch.Tensor, kernel: harness.Kernel, problem: ImageProblem, settings: harness.Settings
) -> tuple[ImageProblem, torch.Tensor]:
    """The problem at the photo's size, and the kernel's output."""
    resized = problem.but(shape=photo.shape, values="random")
    x = photo.to(default_device(kernel), resized.dtype).contiguous(
        memory_format=resized.memory_format
    )
    # The problem on Fashion-MNIST brings filters that answer to edges.
    inputs = resized.but(values="fashion").inputs(x.device) | {"x": x}
    return resized, run_once(kernel, resized, inputs, settings)["y"][0].float().cpu()


def _side_that_fits(
    kernel: harness.Kernel,
    problem: ImageProblem,
    path: str | Path,
    refused_side: int,
    settings: harness.Settings,
) -> int | None:
    """A smaller `longest_side` that the kernel takes. None if the size is not the trouble."""
    for side in _SMALLER_SIDES:
        if side < refused_side:
            with contextlib.suppress(ValueError, KernelError):
                _run_on(load_photo(path, side), kernel, problem, settings)
                return side
    return None


def _show_colours(axes: Axes, channels: torch.Tensor) -> None:
    pixels = channels.expand(3, -1, -1).permute(1, 2, 0).clamp(0, 1)
    pixels[pixels.isnan().any(dim=2)] = torch.tensor(NOT_A_NUMBER)
    axes.imshow(pixels.numpy(), interpolation="nearest")
    axes.set(xticks=[], yticks=[])
