import re

import numpy as np
import pytest
import torch
from PIL import Image

from gpulab.lessons import MaxPool, rung, workloads
from gpulab.notebook import load_photo, show_photo

RAMP = np.arange(20 * 30, dtype=np.uint16).reshape(20, 30) * 100
GREY = (RAMP >> 8).astype(np.uint8)
COLOUR = np.stack([GREY, 255 - GREY, GREY // 2], axis=2)
POOL = MaxPool((1, 1, 8, 8), window=2, stride=2)


def saved(folder, image, name="my photo é.PNG", **options):
    image.save(folder / name, **options)
    return folder / name


@pytest.mark.parametrize(
    ("pixels", "mode", "expected"),
    [
        (GREY, "L", GREY),
        (GREY, "LA", GREY),
        (RAMP, None, GREY),
        (COLOUR, "RGB", COLOUR),
        (COLOUR, "RGBA", COLOUR),
    ],
)
def test_each_kind_of_png_gives_its_pixels(tmp_path, pixels, mode, expected):
    image = Image.fromarray(pixels)
    photo = load_photo(saved(tmp_path, image.convert(mode) if mode else image))
    assert torch.equal(photo[0] * 255, torch.tensor(np.atleast_3d(expected)).permute(2, 0, 1))


def test_what_is_transparent_is_white_and_a_palette_is_colour(tmp_path):
    clear = Image.new("RGBA", (4, 4), (0, 0, 0, 0))
    assert (load_photo(saved(tmp_path, clear)) == 1).all()
    red = Image.new("RGB", (4, 4), "red").convert("P")
    assert load_photo(saved(tmp_path, red))[0, :, 0, 0].tolist() == [1, 0, 0]


@pytest.mark.parametrize("mode", ["RGB", "CMYK"])
def test_a_phones_jpeg_is_turned_upright_and_shrunk(tmp_path, mode):
    exif = Image.Exif()
    exif[0x0112] = 6  # Orientation: rotated by a quarter turn.
    image = Image.new("RGB", (1000, 500), "blue").convert(mode)
    photo = load_photo(saved(tmp_path, image, "a.jpeg", exif=exif))
    assert photo.shape == (1, 3, 256, 128)
    assert torch.allclose(photo[0, :, 9, 9], torch.tensor([0.0, 0, 1]), atol=0.02)


def test_a_bad_file_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match="no file missing"):
        load_photo("missing.png")
    cut = saved(tmp_path, Image.fromarray(COLOUR))
    cut.write_bytes(cut.read_bytes()[:80])
    for path in (cut, saved(tmp_path, Image.fromarray(COLOUR), "a.gif")):
        with pytest.raises(ValueError, match="cannot be read as a PNG, JPEG, WebP or HEIC"):
            load_photo(path)


@pytest.mark.parametrize("pixels", [GREY, COLOUR], ids=["grey", "colour"])
@pytest.mark.parametrize(
    ("name", "problem"),
    [("naive", POOL), ("nhwc", workloads.NHWC_MAX), ("wmma_staged", workloads.LAYER_2_HALF)],
)
def test_the_picture_shows_the_photo(tmp_path, pixels, name, problem):
    pictures = [
        show_photo(rung(name), problem, saved(tmp_path, Image.fromarray(each))).png
        for each in (pixels, pixels[::-1])
    ]
    assert pictures[0] != pictures[1]


@pytest.mark.parametrize("name", ["IMG_0001.HEIC", "renamed.jpg"])
def test_a_phones_heic_is_turned_upright(tmp_path, name):
    pillow_heif = pytest.importorskip("pillow_heif")
    image = Image.new("RGB", (128, 64), "blue")
    image.paste("red", (0, 0, 64, 64))
    exif = image.getexif()
    exif[0x0112] = 6  # Orientation: the left half belongs at the top.
    heif = pillow_heif.from_bytes("RGB", image.size, image.tobytes())
    heif.save(tmp_path / name, exif=exif.tobytes())
    photo = load_photo(tmp_path / name)
    assert photo.shape == (1, 3, 128, 64)
    assert torch.allclose(photo[0, :, 9, 9], torch.tensor([1.0, 0, 0]), atol=0.05)

    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-40])
    with pytest.raises(ValueError, match="cannot be read"):
        load_photo(tmp_path / name)


def test_a_photo_that_is_too_wide_is_told_a_side_that_fits(tmp_path):
    path = saved(tmp_path, Image.new("RGB", (400, 100), "blue"), "wide.webp")
    kernel, layer = rung("filled"), workloads.LAYER_2_HALF
    with pytest.raises(ValueError, match=r"too wide\n.*Pass longest_side=\d+") as error:
        show_photo(kernel, layer, path)
    side = int(re.search(r"longest_side=(\d+)", str(error.value))[1])
    assert show_photo(kernel, layer, path, longest_side=side).png

    with pytest.raises(ValueError, match=r"window must be 7$"):
        show_photo(kernel, layer.but(window=3), path)
