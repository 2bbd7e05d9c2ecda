"""File names that a model cannot tell from what it types, such as the narrow space in a macOS screenshot's."""

import os
import unicodedata
from pathlib import Path

PLAIN_PUNCTUATION = str.maketrans("‘’“”–—\u00a0\u202f", "''\"\"--  ")


def as_on_disk(path: Path) -> Path:
    """`path`, or if there is none, the one that looks the same."""
    if os.path.lexists(path) or path == path.parent or len(path.parts) > 100:
        return path
    folder = as_on_disk(path.parent)
    twins = [name for name in _names_in(folder) if _looks(name) == _looks(path.name)]
    return folder / (twins[0] if len(twins) == 1 else path.name)


def suggestion(missing: Path) -> str:
    """A sentence that offers the nearest names beside a missing file or folder, or nothing."""
    from difflib import get_close_matches

    while not os.path.lexists(missing.parent):
        missing = missing.parent
    names = {name.lower(): name for name in _names_in(missing.parent)[:5000]}
    near = [names[name] for name in get_close_matches(missing.name.lower(), names, 3, 0.7)]
    return f" Did you mean {' or '.join(near)}, in {missing.parent}?" if near else ""


def _looks(name: str) -> str:
    return name if name.isascii() else unicodedata.normalize("NFKC", name).translate(PLAIN_PUNCTUATION)


def _names_in(folder: Path) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []
