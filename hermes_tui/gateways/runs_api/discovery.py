"""The routes that describe the server."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from importlib.resources import files

import yaml
from aiohttp import web

from agent.messages import Json
from hermes_tui import __version__
from hermes_tui.gateways.runs_api.settings import ApiSettings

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
