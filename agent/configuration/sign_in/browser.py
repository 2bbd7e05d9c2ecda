"""The browser's part in a sign-in: opening the page, and receiving the address that it is sent back to (RFC 8252)."""

import asyncio
import base64
import hashlib
import shutil
import subprocess
import sys
import threading
from collections.abc import AsyncIterator, Callable, Coroutine, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any
from urllib.parse import parse_qsl

from agent.common.tasks import Tasks
from agent.common.text import one_line
from agent.errors import UserError

WAIT_SECONDS = 600
PASTE_ADVICE = "If the browser is on another machine, it ends on a page that cannot load. Copy that page's address."
_DONE = b"HTTP/1.0 200 OK\r\nContent-Type: text/plain\r\n\r\nYou can close this tab and go back to hermes-tui.\n"
_NOT_FOUND = b"HTTP/1.0 404 Not Found\r\n\r\n"
# Shows the user the page, and hands the callback what they paste. It is cancelled when the address has come.
Guide = Callable[[str, "Callback"], Coroutine[Any, Any, None]]


class Callback:
    """The address comes to a port on loopback, or the user pastes it."""

    def __init__(self) -> None:
        self.port = 0
        self.mark = ""  # a secret that the right address holds, so that no other page can end the sign-in
        self._address: asyncio.Future[str] = asyncio.get_running_loop().create_future()

    def paste(self, address: str) -> None:
        address = as_pasted(address)
        if not self.mark or self.mark not in address:
            raise UserError("That is not the address of this sign-in. Copy all of it from the browser's address bar.")
        if not self._address.done():
            self._address.set_result(address)

    async def address(self) -> str:
        try:
            async with asyncio.timeout(WAIT_SECONDS):
                return await self._address
        except TimeoutError:
            raise UserError(f"The sign-in was not finished in {WAIT_SECONDS // 60} minutes. Start it again.") from None

    async def answer(self, page: str, guide: Guide) -> dict[str, str]:
        """The parameters that the browser comes back from `page` with, which hold a `code`."""
        with_user = Tasks(lambda error: None if self._address.done() else self._address.set_exception(error))
        with_user.spawn(guide(page, self))
        try:
            answer = dict(parse_qsl((await self.address()).partition("?")[2].partition("#")[0]))
        finally:
            await with_user.close()
        if "error" in answer or "code" not in answer:
            reason = answer.get("error_description") or answer.get("error") or "the address holds no code"
            raise UserError(f"The sign-in was not granted: {one_line(reason, 200)}.")
        return answer

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            head = await asyncio.wait_for(reader.readuntil(b"\r\n\r\n"), 10)
            self.paste(f"http://127.0.0.1:{self.port}{head.decode('latin-1').split(' ')[1]}")
            writer.write(_DONE)
        except (UserError, OSError, EOFError, IndexError, asyncio.LimitOverrunError):  # a favicon, or an idle socket
            writer.write(_NOT_FOUND)
        finally:
            writer.close()


@asynccontextmanager
async def listening(*ports: int) -> AsyncIterator[Callback]:
    """Listen for the browser on the first of these ports that is free. 0 is any port."""
    callback = Callback()
    for port in ports:
        with suppress(OSError):
            server = await asyncio.start_server(callback.serve, "127.0.0.1", port)
            break
    else:
        raise UserError(f"The sign-in needs port {ports[0]} of this machine. Stop the program that is using it.")
    callback.port = server.sockets[0].getsockname()[1]
    try:
        yield callback
    finally:
        server.close()


def as_pasted(text: str) -> str:
    """A terminal may have wrapped the address, and a browser may hide its start."""
    address = "".join(text.split()).strip("'\"<>")
    return address if address.startswith("http") else f"http://{address}"


def open_page(url: str, environ: Mapping[str, str]) -> bool:
    """False without a desktop, where `webbrowser` would start a text browser over our screen."""
    desktop = "xdg-open" if environ.get("DISPLAY") or environ.get("WAYLAND_DISPLAY") else ""
    if sys.platform == "darwin":
        desktop = "open"
    name = environ.get("BROWSER") or ("" if environ.get("SSH_CONNECTION") else desktop)
    if program := name and shutil.which(name):
        quiet = subprocess.DEVNULL
        browser = subprocess.Popen([program, url], stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True)
        threading.Thread(target=browser.wait, daemon=True).start()  # it may outlive us
    return bool(program)


def challenge_of(verifier: str) -> dict[str, str]:
    """PKCE's parameters for the page's address (RFC 7636)."""
    digest = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest())
    return {"code_challenge": digest.decode().rstrip("="), "code_challenge_method": "S256"}
