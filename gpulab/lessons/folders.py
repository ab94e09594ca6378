"""Where the course's data lies."""

from __future__ import annotations

from pathlib import Path

_PACKAGE = Path(__file__).parent.parent

# A wheel carries the data inside the package, and a checkout keeps it beside the package.
DATA = _PACKAGE / "_data" if (_PACKAGE / "_data").is_dir() else _PACKAGE.parent / "data"
