"""Lets the app give the shell back and go on running.

A shell waits for the process that it started, and a running turn cannot change process. So, before anything is loaded,
that process forks: the child is the app, and the parent becomes a few lines of `sh`, which take 1 MB where Python takes
12. The parent passes signals on, and exits with the status that the app sends it, once their socket closes.
If the app is killed, the parent gives the shell its terminal back in working order.
"""

import contextlib
import os
import signal
import socket
import threading
from collections.abc import Callable

_KILLED = 137
_PARENT = r"""
for name in HUP INT TERM TSTP CONT WINCH; do trap "kill -s $name $1; signalled=yes" $name; done 2>/dev/null
status=130
while signalled=; read -r word || [ "$signalled" ]; do status=${word:-$status}; done
if [ "$status" = 137 ] && [ -t 1 ]; then
    printf '\033[<u\033[>4m\033[23;2t\033[?1000;1003;1004;1006;1015;1016;1049;2004;2026;2048l\033[?7;25h\033[m'
    stty echo icanon iexten isig icrnl ixon <&1
fi
exit "$status"
"""
_parent: socket.socket | None = None


def detachable(app: Callable[[], int]) -> int:
    """Run the app in a child process, which alone returns from this."""
    if os.isatty(0) and threading.active_count() == 1:
        _split()
    _report(_KILLED)  # until it says otherwise
    status = 1
    try:
        status = app()
    finally:
        _report(status)
    return status


def _split() -> None:
    global _parent
    ours, theirs = socket.socketpair()
    if child := os.fork():
        os.dup2(theirs.fileno(), 0)
        for number in (signal.SIGHUP, signal.SIGINT):  # `sh` cannot trap what it finds ignored, as after `&` or `nohup`
            signal.signal(number, signal.SIG_DFL)
        os.execve("/bin/sh", ["hermes-tui", "-c", _PARENT, "hermes-tui", str(child)], {})
    theirs.close()
    _parent = ours
    threading.Thread(target=_die_with_parent, args=[ours], daemon=True).start()


def why_it_cannot_detach() -> str:
    return "" if _parent else "The app was started by another program, and not with the `hermes-tui` command."


def _report(status: int) -> None:
    """Name the status that the shell gets when this process ends."""
    if _parent:
        with contextlib.suppress(ConnectionError):  # it has just been killed
            _parent.sendall(b"%d\n" % status)


def detach() -> None:
    """Leave the terminal, so that closing it no longer reaches this process, and let the parent exit."""
    global _parent
    os.setsid()
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1, 2):
        os.dup2(nowhere, descriptor)
    os.close(nowhere)
    _report(0)
    parent, _parent = _parent, None
    if parent:
        parent.shutdown(socket.SHUT_WR)


def _die_with_parent(parent: socket.socket) -> None:
    """Whoever kills the parent means to kill the app, so this process ends with it."""
    with contextlib.suppress(ConnectionError):
        parent.recv(1)
    if _parent:
        os.kill(os.getpid(), signal.SIGKILL)
