"""Reading the user's text files and replacing files safely. These block: call them in a thread."""

import os
import stat
from pathlib import Path

from agent.errors import UserError

MAX_TEXT_BYTES = 1024 * 1024


def read_text(path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    """A UTF-8 file's text, without its BOM and with `\\n` line ends."""
    try:
        if not stat.S_ISREG((status := path.stat()).st_mode):
            raise UserError(f"{path} is not a regular file. Move it away.")
        if status.st_size > limit:
            raise UserError(f"{path} is {status.st_size:,} bytes, over the limit of {limit:,}. Shorten it.")
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UserError(f"{path}, line {line}: not UTF-8 text. Save the file as UTF-8.") from error
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from error
    if "\0" in text:
        raise UserError(f"{path} holds NUL bytes, so it is not UTF-8 text. Save the file as UTF-8.")
    return text


def write_atomically(path: Path, data: bytes, mode: int = 0o600) -> None:
    """Replace a file whole or not at all. One that exists keeps its mode, and a link keeps its target."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.name[:50]}.{os.urandom(4).hex()}.tmp")
    try:
        with open(os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.write(data)
            file.flush()
            if path.exists():
                os.fchmod(file.fileno(), stat.S_IMODE(path.stat().st_mode))
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
