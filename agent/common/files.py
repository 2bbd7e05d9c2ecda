"""Reading the user's text files and replacing files safely. These block: call them in a thread."""

import contextlib
import errno
import os
import stat
import sys
from collections.abc import Iterator
from pathlib import Path

from agent.errors import UserError

MAX_TEXT_BYTES = 1024 * 1024


@contextlib.contextmanager
def explain_os_errors(verb: str, path: Path) -> Iterator[None]:
    """Turn an `OSError` into a `UserError`, such as "Cannot read PATH: Permission denied."."""
    try:
        yield
    except OSError as error:
        raise UserError(f"Cannot {verb} {path}: {error.strerror}.") from error


def read_text(path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    """A UTF-8 file's text, without its BOM and with `\\n` line ends."""
    with explain_os_errors("read", path):
        if not stat.S_ISREG((status := path.stat()).st_mode):
            raise UserError(f"{path} is not a regular file. Move it away.")
        if status.st_size > limit:
            raise UserError(f"{path} is {status.st_size:,} bytes, over the limit of {limit:,}. Shorten it.")
        try:
            text = path.read_text(encoding="utf-8-sig")
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise UserError(f"{path}, line {line}: not UTF-8 text. Save the file as UTF-8.") from error
    if "\0" in text:
        raise UserError(f"{path} holds NUL bytes, so it is not UTF-8 text. Save the file as UTF-8.")
    return text


def write_atomically(path: Path, data: bytes, mode: int = 0o600, *, like: Path | None = None) -> None:
    """Replace a file whole or not at all. It keeps its mode, owner and attributes, or takes those of `like`.

    Where a new file could not stand in for the old (it has hard links, or an owner that is not ours to give, or its
    folder is closed to us), the old one is written in place. A symbolic link keeps its target.
    """
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.exists() and not _can_be_replaced(path):
        _write_in_place(path, data)
        return
    temporary = path.with_name(f".{path.name[:50]}.{os.urandom(4).hex()}.tmp")
    try:
        with open(os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.write(data)
            file.flush()
            if (original := like or path).exists():
                _copy_metadata(original, file.fileno())
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def _can_be_replaced(path: Path) -> bool:
    status = path.stat()
    ours = status.st_uid == os.geteuid() and status.st_gid in (os.getegid(), *os.getgroups())
    same_from_new = status.st_nlink == 1 and (ours or os.geteuid() == 0) and os.access(path.parent, os.W_OK)
    return same_from_new or not os.access(path, os.W_OK)


def _write_in_place(path: Path, data: bytes) -> None:
    with path.open("r+b", buffering=0) as file:
        size = file.seek(0, os.SEEK_END)
        try:
            file.write(data[size:])  # the growth first, so that a full disk stops it before anything is lost
            if file.tell() < len(data):
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        except OSError:
            file.truncate(size)
            raise
        os.pwrite(file.fileno(), data, 0)
        file.truncate(len(data))
        os.fsync(file.fileno())


def _copy_metadata(original: Path, descriptor: int) -> None:
    status = original.stat()
    with contextlib.suppress(OSError):  # some file systems have no owners
        os.fchown(descriptor, status.st_uid, status.st_gid)
    os.fchmod(descriptor, stat.S_IMODE(status.st_mode))  # after the owner, whose change clears set-user-ID
    if sys.platform == "linux":
        with contextlib.suppress(OSError):  # or no extended attributes, which hold ACLs and security labels
            for name in os.listxattr(original):
                with contextlib.suppress(PermissionError):
                    os.setxattr(descriptor, name, os.getxattr(original, name))
