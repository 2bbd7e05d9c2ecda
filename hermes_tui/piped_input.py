"""What is piped to `-p`.

The first part of a pipeline may take minutes to print. But a program that starts us often leaves a pipe open that it
never writes to. Both are silent, so they are told apart by who holds the pipe's other end.
"""

import os
import select
import stat
import sys
from contextlib import suppress
from pathlib import Path

from agent.conversation import MAX_MESSAGE_CHARACTERS
from agent.errors import UserError
from hermes_tui.console import note

STDIN_SECONDS = 5


def read_piped_input(*, expected: bool) -> str:
    if sys.stdin is None or sys.stdin.isatty():
        return ""
    if not _is_ready(STDIN_SECONDS):
        if not (expected or _is_pipeline() or _is_ready(0)):  # its writer may have ended while we looked
            note(
                f"No piped input came in {STDIN_SECONDS} s, so it is left out. To wait for it, put - after the prompt."
            )
            return ""
        note("Waiting for piped input to end. If there is none, add </dev/null.")
    if len(data := sys.stdin.buffer.read(MAX_MESSAGE_CHARACTERS + 1)) > MAX_MESSAGE_CHARACTERS:
        raise UserError(f"The piped input is over {MAX_MESSAGE_CHARACTERS:,} bytes. Save it and name the file instead.")
    return data.decode("utf-8-sig", "replace").replace("\r\n", "\n").strip("\n")


def _is_ready(seconds: float) -> bool:
    return bool(select.select([sys.stdin], [], [], seconds)[0])


def _is_pipeline() -> bool:
    """Whether a process other than those that started us can write to our input."""
    if not stat.S_ISFIFO(os.fstat(sys.stdin.fileno()).st_mode):
        return False
    if sys.platform != "linux":
        return True  # nothing says who holds it, and waiting loses no input
    parents = {}
    for status in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):  # it has ended
            parents[int(status.parent.name)] = int(status.read_bytes().rpartition(b")")[2].split()[1])
    process = os.getpid()
    while process in parents:
        process = parents.pop(process)
    pipe = os.readlink(f"/proc/self/fd/{sys.stdin.fileno()}")
    return any(_writes_to(pipe, other, is_sibling=parent == os.getppid()) for other, parent in parents.items())


def _writes_to(pipe: str, process: int, *, is_sibling: bool) -> bool:
    folder = Path(f"/proc/{process}")
    try:
        if (folder / "comm").read_bytes() == b"sleep\n":  # `sleep 60 | …` is the usual way to hold a pipe open
            return False
        files = list((folder / "fd").iterdir())
    except PermissionError:
        return is_sibling  # as in `sudo make | …`
    except OSError:
        return False
    for file in files:
        with suppress(OSError):  # it has been closed
            if os.readlink(file) == pipe and file.lstat().st_mode & stat.S_IWUSR:
                return True
    return False
