"""Reaching past the terminal: the clipboard, and a notification when the user is needed."""

import asyncio
import logging
import shutil
from collections.abc import Mapping

from textual.app import App

from agent.common.text import one_line

_COPY_SECONDS = 3
logger = logging.getLogger(__name__)


async def copy(text: str, environ: Mapping[str, str]) -> None:
    """For where OSC 52 goes unheard: tmux drops it by default, and macOS Terminal ignores it."""
    local = not environ.get("SSH_CONNECTION")
    helpers = [
        (["tmux", "load-buffer", "-w", "-"], environ.get("TMUX")),
        (["pbcopy"], local),
        (["wl-copy"], local and environ.get("WAYLAND_DISPLAY")),
        (["xclip", "-selection", "clipboard"], local and environ.get("DISPLAY")),
    ]
    for command, applies in helpers:
        if applies and shutil.which(command[0], path=environ.get("PATH")):
            try:
                await _feed(command, text, environ)
            except OSError as error:
                logger.warning("%s did not take the copied text: %r", command[0], error)


async def _feed(command: list[str], text: str, environ: Mapping[str, str]) -> None:
    quiet = asyncio.subprocess.DEVNULL
    process = await asyncio.create_subprocess_exec(
        *command, stdin=asyncio.subprocess.PIPE, stdout=quiet, stderr=quiet, env=environ
    )
    try:
        await asyncio.wait_for(process.communicate(text.encode(errors="replace")), _COPY_SECONDS)
    finally:
        if process.returncode is None:
            process.kill()


def call_user(app: App[object], text: str) -> None:
    """The bell, which multiplexers pass on, and OSC 9, which many terminals turn into a desktop notification."""
    app.bell()
    if app._driver:
        app._driver.write(f"\x1b]9;hermes-tui: {one_line(text)}\x07")


def set_title(app: App[object], title: str) -> None:
    if app._driver:
        app._driver.write(f"\x1b]2;{one_line(title)}\x07")
