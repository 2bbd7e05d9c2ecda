import asyncio
import socket
from contextlib import AsyncExitStack

import pytest

from agent.runtime import Runtime
from agent.settings import load_settings
from hermes_tui.gateways.acp.server import serve
from tests.support.editor import Editor


@pytest.fixture
async def connect(environ, home, project):
    """`await connect(config, **client_capabilities)` gives an editor on an agent of its own, in this process."""
    async with AsyncExitStack() as stack:

        async def agent(settings, connection):
            reader, writer = await asyncio.open_connection(sock=connection)
            try:
                async with Runtime(settings) as runtime:
                    await serve(runtime, None, reader, writer)
            finally:
                writer.close()

        async def start(config="", **capabilities):
            (home / "config.yaml").write_text(config)
            ours, theirs = socket.socketpair()
            serving = asyncio.create_task(agent(load_settings(environ), theirs))
            editor = Editor(*await asyncio.open_connection(sock=ours, limit=2**24), project)
            stack.push_async_callback(editor.close)
            stack.push_async_callback(asyncio.wait_for, serving, 45)
            stack.callback(ours.shutdown, socket.SHUT_WR)
            editor.about = await editor.request("initialize", protocolVersion=1, clientCapabilities=capabilities)
            return editor

        yield start


@pytest.fixture
async def editor(connect):
    editor = await connect()
    editor.opened = await editor.new()
    return editor
