"""Finding and running the programs that we start for ourselves, unasked and unconfined."""

import asyncio
import os
import subprocess

SYSTEM_FOLDERS = ("/opt/homebrew/bin", "/usr/bin", "/bin", "/usr/local/bin", "/run/current-system/sw/bin")


def system_program(name: str) -> str | None:
    """Not from the user's PATH, which may lead through a folder that confined commands write, such as .venv/bin."""
    return next((path for folder in SYSTEM_FOLDERS if os.access(path := f"{folder}/{name}", os.X_OK)), None)


def git_program() -> str:
    return system_program("git") or "git"


async def run_program(*command: str, given: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    """Run it to its end, with `given` as its input. Cancelling this kills it."""
    pipe = subprocess.PIPE
    process = await asyncio.create_subprocess_exec(*command, stdin=pipe, stdout=pipe, stderr=pipe)
    try:
        output, errors = await process.communicate(given)
    except BaseException:
        if process.returncode is None:
            process.kill()
            await process.wait()
        raise
    return subprocess.CompletedProcess(command, await process.wait(), output, errors)


class Watcher:
    """A small `sh` script that cleans up after us, even after a SIGKILL. It gets `path` as its `$0`.

    It waits with `read -r _`, which succeeds when we call `dismiss`, and fails when we die without doing so. It
    ignores the signals that a logout or a service manager sends to all of our processes at once.
    """

    def __init__(self, script: str, path: str | os.PathLike[str]) -> None:
        self._process = subprocess.Popen(
            ["/bin/sh", "-c", f"trap '' HUP INT TERM\n{script}", path],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd="/",
            env={"PATH": os.pathsep.join(SYSTEM_FOLDERS)},
            start_new_session=True,
        )

    def dismiss(self, *, as_if_killed: bool = False) -> None:
        """Blocks until the script has ended."""
        self._process.communicate(b"" if as_if_killed else b"\n")
