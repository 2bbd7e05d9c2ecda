from contextlib import AsyncExitStack

import pytest

from tests.support.editor import editor_on_agent


@pytest.fixture
async def connect(environ, home, project):
    """`await connect(config, **client_capabilities)` gives an editor on an agent of its own, in this process."""
    async with AsyncExitStack() as stack:

        async def start(config="", **capabilities):
            (home / "config.yaml").write_text(config)
            return await stack.enter_async_context(editor_on_agent(environ, project, **capabilities))

        yield start


@pytest.fixture
async def editor(connect):
    editor = await connect()
    editor.opened = await editor.new()
    return editor
