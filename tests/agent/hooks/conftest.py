from contextlib import AsyncExitStack

import pytest

from tests.support.tool_use import ToolUser


@pytest.fixture
async def user(model, environ, home, project):
    async with AsyncExitStack() as stack:
        yield ToolUser(model, environ, home, project, stack)
