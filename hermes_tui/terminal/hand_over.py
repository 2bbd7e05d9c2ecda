"""Gives the terminal to one of the user's commands, and keeps what it printed.

The command runs in a pseudo-terminal of its own. So its Ctrl+C and Ctrl+Z never reach the app, it cannot leave the
line settings changed, and it is hung up on if the app dies.
"""

import asyncio
import contextlib
import os
import re
import select
import shutil
import subprocess
import termios
import threading
import tty
from collections.abc import Mapping

from textual.app import App, SuspendNotSupported

from agent.common.text import printable
from agent.errors import UserError

_KEPT_BYTES = 256 * 1024
_LOOK_SECONDS = 0.05  # at the window's size, and at whether the command has ended
_KEYBOARD, _SCREEN = 0, 1
_FULL_SCREEN, _BACK = "\x1b[?1049h", "\x1b[?1049l"
_CURSOR_PLACED = re.compile(r"\x1b\[[\d;]*H")


async def run(app: App[object], command: str, folder: str, environment: Mapping[str, str]) -> tuple[int, str]:
    """The exit status and the output. A running turn goes on meanwhile."""
    stop = threading.Event()
    try:
        # Nothing may be painted over the command. Textual resumes only if no error leaves `suspend`.
        with app.batch_update(), app.suspend():
            work = asyncio.get_running_loop().run_in_executor(None, _run, command, folder, environment, stop)
            try:
                await asyncio.wait([work])
            except asyncio.CancelledError:
                stop.set()
                await asyncio.wait([work])  # until the line settings are back
                raise
        return work.result()
    except SuspendNotSupported:
        raise UserError("This terminal cannot be handed to a command.") from None
    except (OSError, ValueError, termios.error) as error:
        raise UserError(f"Cannot run the command: {error}.") from error


def _run(command: str, folder: str, environment: Mapping[str, str], stop: threading.Event) -> tuple[int, str]:
    settings = termios.tcgetattr(_KEYBOARD)
    ours, theirs = os.openpty()
    with contextlib.ExitStack() as afterwards:
        afterwards.callback(os.close, theirs)
        afterwards.callback(os.close, ours)
        termios.tcsetattr(theirs, termios.TCSANOW, settings)
        termios.tcsetwinsize(ours, termios.tcgetwinsize(_KEYBOARD))
        _show(f"$ {printable(command)}\n".encode())
        afterwards.callback(termios.tcsetattr, _KEYBOARD, termios.TCSANOW, settings)
        tty.setraw(_KEYBOARD, termios.TCSANOW)
        process = subprocess.Popen(
            [shutil.which("bash") or "/bin/sh", "-c", "--", command],
            cwd=folder,
            env=environment,
            preexec_fn=lambda: os.login_tty(theirs),
        )
        output = _relay(ours, process, stop)
        if output.rfind(_FULL_SCREEN) > output.rfind(_BACK):  # it was killed there
            _show(_BACK.encode())
    status = 130 if process.returncode is None else process.returncode
    return 128 - status if status < 0 else status, as_text(output)


def _relay(ours: int, process: "subprocess.Popen[bytes]", stop: threading.Event) -> str:
    os.set_blocking(ours, False)  # a long paste must not keep us from reading the command's output
    output, typed = bytearray(), b""
    while not stop.is_set():
        has_ended = process.poll() is not None
        termios.tcsetwinsize(ours, termios.tcgetwinsize(_KEYBOARD))  # only a change is signalled
        readable, writable, _ = select.select([ours, _KEYBOARD], [ours] * bool(typed), [], _LOOK_SECONDS)
        if ours in readable:
            _show(data := os.read(ours, 65536))
            output += data
            del output[:-_KEPT_BYTES]
        elif has_ended:
            break
        if writable:
            typed = typed[os.write(ours, typed) :]
        if _KEYBOARD in readable:
            typed += os.read(_KEYBOARD, 4096)
    return output.decode(errors="replace")


def _show(data: bytes) -> None:
    while data:
        data = data[os.write(_SCREEN, data) :]


def as_text(output: str) -> str:
    """Roughly what stays on the terminal: nothing of a full-screen program, and no line that was written over."""
    *left, last = output.split(_BACK)
    text = "".join(part.partition(_FULL_SCREEN)[0] for part in (*(p for p in left if _FULL_SCREEN in p), last))
    if len(parts := _CURSOR_PLACED.split(text)) > 2:  # `top` draws on the ordinary screen
        text = parts[0] + parts[-1]
    return "\n".join(map(_last_written, re.sub(r"\x1b[=>78]", "", text).split("\n"))).strip("\n")


def _last_written(line: str) -> str:
    *rubbed, last = next((part for part in reversed(line.split("\r")) if printable(part)), "").split("\b")
    shown = ""
    for piece in rubbed:
        shown = (shown + printable(piece))[:-1]
    return shown + printable(last)
