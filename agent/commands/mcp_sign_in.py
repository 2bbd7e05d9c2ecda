"""`/mcp login` and `/mcp logout`. They need no dialog, so they work in every front end."""

import asyncio

from agent.configuration.sign_in import browser
from agent.conversation import Conversation
from agent.errors import UserError
from agent.events import Notice
from agent.extensions.mcp_group import Group
from agent.tools.mcp import oauth
from agent.tools.mcp.server import Server


async def begin(conversation: Conversation, group: Group, server: Server) -> str:
    """Returns once the page is known. The browser's return is awaited in the background."""
    spec = server.spec
    page: asyncio.Future[str] = asyncio.get_running_loop().create_future()

    async def sign_in() -> None:
        try:
            async with browser.listening(spec.oauth.redirect_port if spec.oauth else 0) as callback:
                page.set_result(await oauth.begin(spec, callback, server.challenge))
                address = await callback.address()
            conversation.emit(Notice(await _connect(server, address)))
        except UserError as error:
            if not page.done():
                page.set_exception(error)
            elif server.state != "ready":
                conversation.emit(Notice(str(error), "warning"))
        finally:
            page.cancel()

    await group.sign_ins.close()  # an earlier attempt may hold the port
    await server.settled.wait()
    group.sign_ins.spawn(sign_in())
    url = await page
    await asyncio.to_thread(browser.open_page, url, conversation.settings.environ)
    return (
        f"Sign in to {spec.name} on this page:\n\n<{url}>\n\n"
        f"{browser.PASTE_ADVICE} Then type `/mcp login {spec.name} ADDRESS`."
    )


async def finish(server: Server, address: str) -> str:
    return await _connect(server, browser.as_pasted(address))


async def log_out(server: Server) -> str:
    await oauth.sign_out(server.spec)
    await server.stop()
    return f"Signed out of {server.spec.name}."


async def _connect(server: Server, address: str) -> str:
    await oauth.finish(server.spec, address)
    await server.restart()
    await server.settled.wait()
    return f"Signed in to {server.spec.name}." + (" Its tools are ready." if server.state == "ready" else "")
