"""`web_search`, on SearXNG, Brave Search or Tavily."""

import asyncio
import importlib
import re
from dataclasses import dataclass, field

from agent.common.text import one_line
from agent.errors import ToolError
from agent.messages import Json
from agent.settings import Settings
from agent.tools.base import Tool, ToolContext, ToolResult, parameters

MAX_RESULTS = 20
# The variable that turns each back end on, the one that moves its address, and its usual address.
_BACKENDS = {
    "searxng": ("SEARXNG_URL", "SEARXNG_URL", ""),
    "brave": ("BRAVE_SEARCH_API_KEY", "BRAVE_SEARCH_BASE_URL", "https://api.search.brave.com"),
    "tavily": ("TAVILY_API_KEY", "TAVILY_BASE_URL", "https://api.tavily.com"),
}


@dataclass(frozen=True)
class Backend:
    name: str
    url: str
    key: str = field(repr=False)


def read_backend(settings: Settings) -> Backend | None:
    """The one that `web.search_backend` names, or else the first whose variable is set."""
    web, env = settings.config.section("web"), settings.env
    key = "search_backend" if web.text("search_backend") else "backend"
    name = web.word(key, ("", "off", "brave-free", *_BACKENDS), "").removesuffix("-free")  # Hermes Agent's name
    name = name or next((name for name, (variable, _, _) in _BACKENDS.items() if env.text(variable)), "off")
    if name == "off":
        return None
    variable, url_variable, usual_url = _BACKENDS[name]
    if not env.text(variable):
        raise web.error(key, f"is {name}, so {variable} must be set, in .env or the environment")
    if not re.match("(?i)https?://", url := env.text(url_variable, default=usual_url)):
        raise env.error(url_variable, "must start with http:// or https://")
    if not ((secret := env.text(variable) if usual_url else "").isascii() and secret.isprintable()):
        raise env.error(variable, "has a line break or a typographic character. Paste it again")
    return Backend(name, url.rstrip("/").removesuffix("/search"), secret)


def web_search_tool(backend: Backend) -> Tool:
    async def run(arguments: Json, context: ToolContext) -> ToolResult:
        if not (query := arguments["query"].strip()):
            raise ToolError("The query is empty.")
        limit = max(1, min(arguments.get("limit", 5), MAX_RESULTS))
        found = [each for each in await _search(backend, query, limit) if isinstance(each.get("url"), str)][:limit]
        results = [
            {
                "title": _plain(each.get("title")),
                "url": each["url"],
                "description": _plain(each.get("content") or each.get("description")),
                "position": position,
            }
            for position, each in enumerate(found, 1)
        ]
        shown = "\n".join(f"{result['title']}\n  {result['url']}" for result in results)
        return ToolResult({"success": True, "data": {"web": results}}, shown or "No results.")

    schema = parameters("query", query={"type": "string"}, limit={"type": "integer"})
    return Tool("web_search", "Search the web for titles, URLs and snippets.", schema, run, "fetch", parallel=True)


async def _search(backend: Backend, query: str, limit: int) -> list[Json]:
    await asyncio.to_thread(importlib.import_module, "agent.tools.web.fetch")
    import httpx2

    from agent.common import safe_json
    from agent.tools.web.fetch import has_proxy, send

    method, path, headers = "GET", "/search", {"accept": "application/json"}
    if backend.name == "searxng":
        request: Json = {"params": {"q": query, "format": "json"}}
    elif backend.name == "brave":
        path, request = "/res/v1/web/search", {"params": {"q": query, "count": limit}}
        headers["x-subscription-token"] = backend.key
    else:
        method, request = "POST", {"json": {"query": query, "max_results": limit}}
        headers["authorization"] = f"Bearer {backend.key}"
    settings = " and ".join(dict.fromkeys(_BACKENDS[backend.name][:2]))
    try:
        url = httpx2.URL(backend.url + path)
        response, body = await send(method, url, proxied=has_proxy(url), headers=headers, **request)
    except (ToolError, httpx2.InvalidURL) as error:
        raise ToolError(f"The search on {backend.name} failed. {error} Check {settings}.") from error
    document = safe_json.parsed(body)
    if not response.is_success or not isinstance(document, dict):
        advice = (
            "Add json to search.formats in SearXNG's settings.yml" if backend.name == "searxng" else "Check the plan"
        )
        raise ToolError(f"{backend.name} gave no results: HTTP {response.status_code}. {advice}, or check {settings}.")
    return safe_json.mappings(document.get("results") or safe_json.at(document, "web", "results"))


def _plain(text: object) -> str:
    from html import unescape

    return one_line(unescape(re.sub("</?(strong|b|em)>", "", text)), 600) if isinstance(text, str) else ""
