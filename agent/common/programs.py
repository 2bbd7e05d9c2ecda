"""Finding a program that we run unasked and unconfined."""

import os

SYSTEM_FOLDERS = ("/opt/homebrew/bin", "/usr/bin", "/bin", "/usr/local/bin", "/run/current-system/sw/bin")


def system_program(name: str) -> str | None:
    """Not from the user's PATH, which may lead through a folder that confined commands write, such as .venv/bin."""
    return next((path for folder in SYSTEM_FOLDERS if os.access(path := f"{folder}/{name}", os.X_OK)), None)


def git_program() -> str:
    return system_program("git") or "git"
