"""Cleans up after this process, even when it is ended by SIGKILL."""

import os
import subprocess

from agent.common.programs import SYSTEM_FOLDERS


class Watcher:
    """A small `sh` script that outlives us, with `path` as its `$0`.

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
