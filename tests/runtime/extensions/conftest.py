from pathlib import Path

import pytest

import gpulab

SOURCES = Path(__file__).parent / "sources"


@pytest.fixture(scope="session")
def read_source():
    return lambda name: (SOURCES / name).read_text()


@pytest.fixture(scope="session")
def bound(read_source):
    return gpulab.compile(read_source("bound.cu"), name="bound")


@pytest.fixture(scope="session")
def line_of(read_source):
    """The number of the line of bound.cu that ends with this comment."""
    lines = read_source("bound.cu").split("\n")
    return lambda mark: next(n for n, line in enumerate(lines, 1) if line.endswith(f"// {mark}"))
