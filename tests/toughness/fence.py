"""Keeps random input harmless: the process may write in one folder, reach one port and run known programs only."""

import os
import sys
from contextlib import contextmanager
from functools import cache
from pathlib import Path

_fences = []
# How the shells begin that watch for the death of the product: a job's guard, and a `Watcher`.
_GUARDS = ("while read -r word", "trap '' HUP INT TERM\nread -r _")
_CHANGING = ("os.mkdir", "os.remove", "os.rmdir", "os.rename", "os.chmod", "os.symlink", "os.link")


@contextmanager
def fenced_in(folder, port, commands):
    """`commands` are the shell lines that may run. What is refused raises `PermissionError`."""

    def is_inside(path):
        if isinstance(path, int):
            return True
        path = Path(os.fsdecode(path)).resolve()
        return path.is_relative_to(folder.resolve()) or "__pycache__" in path.parts or str(path) == os.devnull

    def allows(event, arguments):
        match event, arguments:
            case "open", (path, _, flags):
                return not flags & (os.O_WRONLY | os.O_RDWR) or is_inside(path)
            case _, (path, *_) if event in _CHANGING:
                return is_inside(path)
            case "socket.connect" | "socket.sendto", (_, address):
                return address == ("127.0.0.1", port)
            case "socket.getaddrinfo" | "socket.gethostbyname", (host, *_):
                return host in ("127.0.0.1", b"127.0.0.1")
            case "subprocess.Popen", (program, words, *_):
                is_guard = program == "/bin/sh" and len(words) == 4 and words[2].lstrip().startswith(_GUARDS)
                return is_guard or words[-1] in commands or os.path.basename(program) == "git"
            case "os.kill" | "os.killpg", (pid, number):
                return not number or abs(pid) not in (0, os.getpid(), os.getpgrp())
        return event not in ("os.system", "os.exec", "webbrowser.open")

    _listen()
    _fences.append(allows)
    try:
        yield
    finally:
        _fences.remove(allows)


@cache
def _listen():
    """An audit hook cannot be taken away again, so there is one, which does nothing while no fence stands."""

    def audit(event, arguments):
        if _fences and not _fences[-1](event, arguments):
            raise PermissionError(13, f"The test's fence refuses {event}")

    sys.addaudithook(audit)
