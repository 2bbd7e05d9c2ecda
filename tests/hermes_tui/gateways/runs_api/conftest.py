from contextlib import AsyncExitStack
from dataclasses import replace

import pytest

from agent.options import Options
from agent.runtime import Runtime
from agent.settings import load_settings
from hermes_tui.gateways.runs_api.server import serving
from hermes_tui.gateways.runs_api.settings import read_api_settings
from tests.support.runs_api import KEY, RunsClient


@pytest.fixture
async def serve(environ, home, project):
    """`await serve(config, env, **api_settings)` gives a client of a real server; `.runtime` is the server's."""
    async with AsyncExitStack() as stack:

        async def start(config="", env=None, **changes):
            (home / "config.yaml").write_text(config)
            settings = load_settings(environ | {"API_SERVER_KEY": KEY} | (env or {}))
            runtime = await stack.enter_async_context(Runtime(settings))
            api = replace(read_api_settings(settings, port=0), **changes)
            url = await stack.enter_async_context(serving(runtime, Options(project), api))
            client = await stack.enter_async_context(RunsClient(url))
            client.runtime = runtime
            return client

        yield start


@pytest.fixture
async def api(serve):
    return await serve()
