"""How to reach each MCP server, read from `mcp_servers` or from a project's `.mcp.json`."""

import json
import os
import re
import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from agent.common.files import read_text
from agent.configuration.config import Section
from agent.errors import UserError

MAX_SERVERS = 64
_TRANSPORTS = ("", "stdio", "http", "streamable-http", "streamable_http", "sse")
Pairs = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class ServerSpec:
    """Conversations whose specs are equal share one server."""

    name: str
    command: tuple[str, ...]  # empty for a server at a `url`
    cwd: Path | None
    env: Pairs = field(repr=False)
    url: str = field(repr=False)
    headers: Pairs = field(repr=False)
    sse: bool
    legacy: bool
    timeout: float
    connect_timeout: float
    include: tuple[str, ...]
    exclude: tuple[str, ...]

    def offers(self, tool: str) -> bool:
        included = not self.include or any(fnmatchcase(tool, pattern) for pattern in self.include)
        return included and not any(fnmatchcase(tool, pattern) for pattern in self.exclude)


def read_specs(servers: Section, cwd: Path, report: Callable[[UserError], None]) -> dict[str, ServerSpec]:
    """The enabled servers. A mistake in one is reported, and leaves the others be."""
    specs: dict[str, ServerSpec] = {}
    for name in servers:
        if len(specs) == MAX_SERVERS:
            report(servers.error(name, f"and those after it are past the limit of {MAX_SERVERS} servers"))
            break
        try:
            server = servers.section(name)
            if server.flag("enabled", default=True) and not server.flag("disabled", default=False):
                specs[name] = _spec(name, server, cwd)
        except UserError as error:
            report(error)
    return specs


def read_project_file(path: Path, environ: Mapping[str, str]) -> Section:
    """Its servers, with `${NAME}` and `${NAME:-default}` filled in."""

    def variable(found: re.Match[str]) -> str:
        return environ.get(found[1]) or (found[0] if found[2] is None else found[2])

    def filled(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: filled(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(filled, value))
        return re.sub(r"\$\{(\w+)(?::-([^{}]*))?\}", variable, value) if isinstance(value, str) else value

    try:
        document = filled(json.loads(read_text(path).rstrip() or "{}"))
    except json.JSONDecodeError as error:
        raise UserError(f"{path}, line {error.lineno}: not valid JSON: {error.msg}.") from error
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} holds a value that is too large or too deeply nested.") from error
    if not isinstance(document, dict) or (document and Section(document).get("mcpServers") is None):
        raise UserError(f'{path} must have the form {{"mcpServers": {{"NAME": {{"command": …}}}}}}.')
    return Section(document, str(path)).section("mcpServers")


def _spec(name: str, server: Section, cwd: Path) -> ServerSpec:
    command, url = server.text("command"), server.text("url")
    if bool(command) == bool(url):
        raise server.error("command", "or url must be set, and only one of them")
    if url and not url.lower().startswith(("http://", "https://")):
        raise server.error("url", "must start with http:// or https://")
    tools = server.section("tools")
    return ServerSpec(
        name=name,
        command=(os.path.expanduser(command), *_arguments(server)) if command else (),
        cwd=cwd / os.path.expanduser(server.text("cwd")) if command else None,
        env=tuple(server.section("env").texts().items()),
        url=url,
        headers=tuple(server.section("headers").texts().items()),
        sse=server.word("transport" if server.text("transport") else "type", _TRANSPORTS, "") == "sse",
        legacy=server.word("mode", ("auto", "legacy"), "auto") == "legacy",
        timeout=server.number("timeout", 300, minimum=0.01),
        connect_timeout=server.number("connect_timeout", 60, minimum=0.01),
        include=tools.items("include"),
        exclude=tools.items("exclude"),
    )


def _arguments(server: Section) -> list[str]:
    if isinstance(given := server.get("args"), list | tuple):
        return [item if isinstance(item, str) else json.dumps(item, default=str).strip('"') for item in given]
    try:
        return shlex.split(server.text("args"))
    except ValueError as error:
        raise server.error("args", f"must be a list, or words as in a shell: {error}") from None
