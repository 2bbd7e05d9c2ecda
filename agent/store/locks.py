"""Locks between processes. The kernel drops them when their holder dies, so none is ever stale."""

import fcntl
from pathlib import Path
from typing import BinaryIO

from agent.errors import UserError


def lock_file(path: Path, *, wait: bool) -> BinaryIO:
    """Hold the lock until the returned file is closed. Without `wait`, a held lock raises `BlockingIOError`."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        file = path.open("ab")
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}. Free some space or mend its permissions.") from error
    try:
        fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
    except OSError:
        file.close()
        raise
    return file
