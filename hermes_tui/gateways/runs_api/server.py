"""Opens and closes the listener, and serves the routes that describe the server."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from importlib.resources import files

import yaml
from aiohttp import web

from agent.errors import UserError
from agent.messages import Json
from agent.options import Options
from agent.runtime import Runtime
from hermes_tui import __version__
from hermes_tui.gateways.runs_api.archive import Archive
from hermes_tui.gateways.runs_api.guards import guarded_application
from hermes_tui.gateways.runs_api.routes import RunRoutes
from hermes_tui.gateways.runs_api.runs import Runs
from hermes_tui.gateways.runs_api.settings import ApiSettings

FAREWELL_SECONDS = 1.5  # for readers to take their final event
# Hermes Agent's clients look for its name, and read these flags to learn what they may call.
_PLATFORM = "hermes-agent"
_OFFERED = (
    *("run_submission", "run_status", "run_events_sse", "run_stop", "run_approval_response", "run_steer"),
    *("tool_progress_events", "approval_events", "run_btw", "run_events_resume", "run_idempotency"),
)
_ABSENT = (
    *("chat_completions", "chat_completions_streaming", "responses_api", "responses_streaming"),
    *("session_resources", "session_chat", "session_chat_streaming", "session_fork", "skills_api"),
)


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


async def discovery_routes(api: ApiSettings, others: Sequence[web.RouteDef]) -> list[web.RouteDef]:
    health = {"status": "ok", "platform": _PLATFORM, "server": "hermes-tui", "version": __version__}
    model = {"id": api.model_name, "object": "model", "created": int(time.time()), "owned_by": "hermes"}
    models = {"object": "list", "data": [model | {"permission": [], "root": api.model_name, "parent": None}]}
    routes = [
        web.get("/health", _always(health), name="health", allow_head=False),
        web.get("/v1/health", _always(health), name="health_v1", allow_head=False),
        web.get("/v1/models", _always(models), name="models", allow_head=False),
        web.get("/openapi.json", _always(await asyncio.to_thread(description)), name="openapi", allow_head=False),
    ]
    capabilities = {
        "object": "hermes.api_server.capabilities",
        "platform": _PLATFORM,
        "model": api.model_name,
        "auth": {"type": "bearer", "required": True},
        "runtime": {"mode": "server_agent", "tool_execution": "server", "split_runtime": False},
        "features": {
            **dict.fromkeys(_OFFERED, True),
            **dict.fromkeys(_ABSENT, False),
            "session_key_header": "X-Hermes-Session-Key",
            "cors": bool(api.cors_origins),
        },
        "endpoints": {each.kwargs["name"]: {"method": each.method, "path": each.path} for each in (*routes, *others)},
    }
    return [*routes, web.get("/v1/capabilities", _always(capabilities), allow_head=False)]


def description() -> Json:
    document: Json = yaml.safe_load(files(__package__).joinpath("openapi.yaml").read_text(encoding="utf-8"))
    document["info"]["version"] = __version__
    return document


def _always(body: Json) -> Callable[[web.Request], Awaitable[web.Response]]:
    async def handle(request: web.Request) -> web.Response:
        return web.json_response(body)

    return handle
