"""`hermes-tui login`: signs in to a provider, or saves its API key."""

import argparse
import asyncio
import os
import sys
import termios
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from agent.configuration.sign_in import browser, chatgpt, openrouter
from agent.errors import UsageError, UserError
from agent.onboarding import accounts
from agent.onboarding.accounts import PROVIDERS, Provider, provider_named
from agent.settings import Settings
from hermes_tui.console import note


class _KeyInstead(Exception):
    """The user has pasted a key where a sign-in was offered."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("provider", nargs="?", metavar="PROVIDER", help="such as chatgpt; alone, choose from a list")


async def run(arguments: argparse.Namespace, settings: Settings) -> int:
    provider = provider_named(arguments.provider) if arguments.provider else await _choose()

    async def guide(url: str, callback: browser.Callback) -> None:
        await asyncio.to_thread(browser.open_page, url, settings.environ)
        or_key = ", or an API key" if provider.key_page else ""
        note(f"Sign in on this page:\n\n{url}\n\n{browser.PASTE_ADVICE}\nPaste it here{or_key}. It is not shown.")
        while line := await _read_line():
            if provider.key_page and line.strip().startswith("sk-"):
                raise _KeyInstead(line)
            try:
                callback.paste(line)
                return
            except UserError as error:
                note(str(error))

    with _unechoed():
        if not provider.key_page:
            await chatgpt.sign_in(settings.home.chatgpt_tokens, guide)
        else:
            accounts.require_room_for_key(settings, provider)
            try:
                typed = await (openrouter.sign_in(guide) if provider.name == "openrouter" else _ask_for_key(provider))
            except _KeyInstead as pasted:
                typed = str(pasted)
            if not (key := accounts.checked_key(typed)):
                raise UserError("No key was given, so nothing has changed.")
            await asyncio.to_thread(accounts.save_key, settings, provider, key)
    done = f"The key is saved in {settings.home.dotenv}." if provider.key_page else "Signed in to ChatGPT."
    use = f"Use it with --model {provider.name}:MODEL" if settings.endpoint else "Run hermes-tui to choose a model"
    print(f"{done} {use}.")
    return 0


async def _choose() -> Provider:
    for number, provider in enumerate(PROVIDERS, 1):
        note(f"{number:2}  {provider.name:12}{provider.remark}")
    note("Which one? Type its number or name.")
    if not (answer := (await _read_line()).strip()):
        raise UsageError("Name a provider: hermes-tui login PROVIDER.")
    numbered = {str(number): provider for number, provider in enumerate(PROVIDERS, 1)}
    return numbered.get(answer) or provider_named(answer)


async def _ask_for_key(provider: Provider) -> str:
    note(f"Make a key at {provider.key_page} and paste it here. It is not shown.")
    return await _read_line()


async def _read_line() -> str:
    """Empty at the input's end. In a thread that nothing waits for, as the browser may answer first."""
    loop, lines = asyncio.get_running_loop(), asyncio.Queue[str]()

    def read() -> None:
        line = bytearray()
        with suppress(OSError):  # there is no input
            while not line.endswith(b"\n") and len(line) < 10_000 and (byte := os.read(0, 1)):
                line += byte  # unbuffered: Python cannot exit while a thread holds the lock of `sys.stdin`
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(lines.put_nowait, line.decode("utf-8-sig", "replace"))

    threading.Thread(target=read, daemon=True).start()
    return await lines.get()


@contextmanager
def _unechoed() -> Iterator[None]:
    if not sys.stdin or not sys.stdin.isatty():
        yield
        return
    usual = termios.tcgetattr(0)
    termios.tcsetattr(0, termios.TCSANOW, [*usual[:3], usual[3] & ~termios.ECHO, *usual[4:]])
    try:
        yield
    finally:
        termios.tcsetattr(0, termios.TCSAFLUSH, usual)  # what is half pasted must not reach the shell
