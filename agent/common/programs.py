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
