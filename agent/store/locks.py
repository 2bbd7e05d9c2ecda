"""Locks between processes. The kernel drops them when their holder dies, so none is ever stale."""

import fcntl
import io
import os
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, TypeVar

from agent.errors import UserError

File = TypeVar("File", bound=io.FileIO)


def lock_file(path: Path, *, wait: bool) -> BinaryIO:
    """Hold the lock until the returned file is closed. Without `wait`, a held lock raises `BlockingIOError`."""
    return _locked(io.FileIO, path, wait)


def passing_lock(path: Path) -> BinaryIO:
    """Like `lock_file` without `wait`, but its file goes when it is closed. It is for names that never repeat."""
    while True:
        try:
            file = _locked(_PassingFile, path, wait=False)
        except BlockingIOError:
            if is_held(path):
                raise
            continue  # somebody was only asking whether it is held
        # The last holder may have removed the file after we opened it, and a lock on that one stops nobody.
        if os.fstat(file.fileno()).st_nlink:
            file.is_ours = True
            return file
        file.close()


def is_held(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except (BlockingIOError, FileNotFoundError) as error:
        return isinstance(error, BlockingIOError)
    return False


class _PassingFile(io.FileIO):
    is_ours = False

    def close(self) -> None:
        if self.is_ours and not self.closed:
            with suppress(OSError):  # a file that stays does no harm
                os.unlink(self.name)
        super().close()


def _locked(kind: type[File], path: Path, wait: bool) -> File:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        file = kind(path, "a")
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}. Free some space or mend its permissions.") from error
    try:
        fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
    except OSError:
        file.close()
        raise
    return file
