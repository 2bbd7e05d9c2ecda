from contextlib import AsyncExitStack

import pytest

from tests.support.tool_use import ToolUser


@pytest.fixture
async def user(model, environ, home, project, monkeypatch):
    monkeypatch.setattr("agent.extensions.mcp_group.QUIET_SECONDS", 120)
    async with AsyncExitStack() as stack:
        yield ToolUser(model, environ, home, project, stack)
