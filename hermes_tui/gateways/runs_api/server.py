"""Opens and closes the listener."""

import os
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from aiohttp import web

from agent.errors import UserError
from agent.options import Options
from agent.runtime import Runtime
from hermes_tui.gateways.runs_api.archive import Archive
from hermes_tui.gateways.runs_api.discovery import discovery_routes
from hermes_tui.gateways.runs_api.guards import guarded_application
from hermes_tui.gateways.runs_api.routes import RunRoutes
from hermes_tui.gateways.runs_api.runs import Runs
from hermes_tui.gateways.runs_api.settings import ApiSettings

FAREWELL_SECONDS = 1.5  # for readers to take their final event


async def application(runs: Runs, api: ApiSettings) -> web.Application:
    guarded, routes = guarded_application(api), RunRoutes(runs, api).routes()
    guarded.add_routes([*routes, *await discovery_routes(api, routes)])
    return guarded


@asynccontextmanager
async def serving(runtime: Runtime, options: Options, api: ApiSettings) -> AsyncIterator[str]:
    """Gives the address. Leaving ends the runs first, so that each stream gets its final event."""
    async with AsyncExitStack() as stack:
        archive = await Archive.open(api.keep_seconds)
        stack.push_async_callback(archive.close)
        runs = Runs(runtime, options, api, archive)
        runner = web.AppRunner(
            await application(runs, api), access_log=None, handler_cancellation=True, shutdown_timeout=FAREWELL_SECONDS
        )
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        stack.push_async_callback(runs.close)
        try:
            await web.TCPSite(runner, api.host, api.port, backlog=1024).start()
        except (OSError, UnicodeError) as error:
            number = getattr(error, "errno", None) or 0  # below zero for a name that does not resolve
            cause = os.strerror(number) if number > 0 else error
            raise UserError(
                f"Cannot listen on {api.host}:{api.port}: {cause}. Give another --host or --port."
            ) from error
        host, port = runner.addresses[0][:2]
        yield f"http://{f'[{host}]' if ':' in host else host}:{port}"
