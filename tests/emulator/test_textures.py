"""Textures and surfaces, on the emulator and on a GPU. PyTorch's grid_sample is the reference."""

import pytest
import torch
from torch.nn.functional import grid_sample

import gpulab

PLANE, VOLUME, LAYERS, CUBE = range(4)
WRAP, CLAMP, MIRROR, BORDER = range(4)
PADDINGS = {CLAMP: "border", MIRROR: "reflection", BORDER: "zeros"}


@pytest.fixture
def sample(program, device):
    torch.manual_seed(0)

    def run(texels, points, shape, addressing=CLAMP, is_linear=False, is_normalised=True):
        y = torch.empty(len(points), device=device)
        settings = (shape, addressing, is_linear, is_normalised)
        program("textures").sample(
            texels.to(device), *texels.shape, *settings, points.to(device), y, len(points)
        )
        return y.cpu()

    return run


def points_around(low, high):
    """These lie on no edge between texels, and eight bits hold their fractions."""
    return (torch.randint(32 * low, 32 * high, (200, 3)) + 0.5) / 32


def reference(texels, points, addressing, is_linear):
    if addressing == WRAP:
        texels, points, addressing = texels.repeat(3, 3, 3), (points % 1 + 1) / 3, CLAMP
    grid = (2 * points.double() - 1).view(1, 1, 1, -1, 3)
    mode = "bilinear" if is_linear else "nearest"
    values = grid_sample(texels.double()[None, None], grid, mode, PADDINGS[addressing], False)
    return values.flatten().float()


@pytest.mark.parametrize("addressing", [WRAP, CLAMP, MIRROR, BORDER])
@pytest.mark.parametrize("is_linear", [False, True])
@pytest.mark.parametrize("shape", [PLANE, VOLUME])
def test_addressing_and_filtering(sample, shape, is_linear, addressing):
    texels, points = torch.rand(1 if shape == PLANE else 4, 4, 8), points_around(-1, 2)
    if shape == PLANE:
        points[:, 2] = 0.5
    torch.testing.assert_close(
        sample(texels, points, shape, addressing, is_linear),
        reference(texels, points, addressing, is_linear),
        rtol=0,
        atol=0.01 if is_linear else 0,  # A GPU also rounds the products of the weights.
    )


def test_a_fraction_has_eight_bits(sample):
    points = torch.full((200, 3), 0.5)
    points[:, 0] += torch.rand(200)
    y = sample(torch.tensor([[[0.0, 1.0]]]), points, PLANE, is_linear=True, is_normalised=False)
    assert torch.equal(y, ((points[:, 0] - 0.5) * 256).round() / 256)


def test_layers_and_coordinates_that_count_texels_and_so_cannot_wrap(sample):
    texels, points = torch.rand(3, 4, 4), points_around(-2, 6)
    points[:, 2] = torch.randint(0, 3, (200,))
    x, y, layer = points.floor().long().clamp(0, 3).T
    assert torch.equal(
        sample(texels, points, LAYERS, WRAP, is_normalised=False), texels[layer, y, x]
    )


def test_the_faces_of_a_cubemap(sample):
    top_left_of_each_face = torch.tensor(
        [[2.0, 1, 1], [-2, 1, -1], [-1, 2, -1], [-1, -2, 1], [-1, 1, 2], [1, 1, -2]]
    )
    texels = torch.rand(6, 2, 2)
    assert torch.equal(sample(texels, top_left_of_each_face, CUBE), texels[:, 0, 0])


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int8])
def test_bytes_as_fractions_and_zero_beyond_the_ends(program, device, dtype):
    texels = torch.arange(256).to(dtype).view(64, 4)
    y = torch.empty(66, 4, device=device)
    program("textures").fetch_bytes(texels.to(device), dtype.is_signed, y, 64)
    fractions = (texels / torch.iinfo(dtype).max).clamp(min=-1)
    expected = torch.nn.functional.pad(fractions, (0, 0, 1, 1))
    torch.testing.assert_close(y.cpu(), expected, rtol=0, atol=1e-4)


@pytest.mark.parametrize(("mode", "last_column"), [(0, [0, 0]), (1, [3, 6])])
def test_surfaces_and_their_edges(program, device, mode, last_column):
    image = torch.tensor([[1, 2, 3], [4, 5, 6]], dtype=torch.int32, device=device)
    program("textures").shift(image, 2, 3, mode)
    assert image.T.tolist() == [[2, 5], [3, 6], last_column]


def test_a_surface_traps_on_its_line(program):
    with pytest.raises(gpulab.KernelError, match="byte 12 of row 0") as error:
        program("textures").shift(torch.ones(2, 3, dtype=torch.int32), 2, 3, 2)
    assert error.value.kind == "out-of-bounds"
    assert "surf2Dread" in str(error.value)


def test_sampling_traces_clean(program):
    settings = (VOLUME, BORDER, True, True)
    arguments = (
        torch.rand(4, 4, 4),
        4,
        4,
        4,
        *settings,
        points_around(-1, 2),
        torch.empty(200),
        200,
    )
    assert not gpulab.trace(program("textures").sample, *arguments).findings
