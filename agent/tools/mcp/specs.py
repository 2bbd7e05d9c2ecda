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
from agent.messages import Json

MAX_SERVERS = 64
_TRANSPORTS = ("", "stdio", "http", "streamable-http", "streamable_http", "sse")
_VARIABLE = re.compile(r"\$\{([^{}]+)\}")
Pairs = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class OAuth:
    """Empty for most servers, which register us by themselves."""

    tokens: Path  # the folder that they are kept in
    issuer: str
    client_id: str
    client_secret: str = field(repr=False)
    scope: str
    redirect_port: int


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
    oauth: OAuth | None = None  # None: it cannot be signed in to

    def offers(self, tool: str) -> bool:
        included = not self.include or any(fnmatchcase(tool, pattern) for pattern in self.include)
        return included and not any(fnmatchcase(tool, pattern) for pattern in self.exclude)


@dataclass
class Extras:
    """What a server offers beside its tools."""

    instructions: str = ""
    prompts: list[Json] = field(default_factory=list)
    templates: list[Json] = field(default_factory=list)  # of the addresses of resources
    has_resources: bool = False


def read_specs(
    servers: Section, cwd: Path, report: Callable[[UserError], None], tokens: Path | None = None
) -> dict[str, ServerSpec]:
    """The enabled servers. A mistake in one is reported, and leaves the others be."""
    specs: dict[str, ServerSpec] = {}
    for name in servers:
        if len(specs) == MAX_SERVERS:
            report(servers.error(name, f"and those after it are past the limit of {MAX_SERVERS} servers"))
            break
        try:
            server = servers.section(name)
            if server.flag("enabled", default=True) and not server.flag("disabled", default=False):
                specs[name] = _spec(name, server, cwd, tokens)
                if unfilled := _unfilled(specs[name]):
                    why = "is not set, or is a key that servers are not given, and so is passed on as written"
                    report(servers.error(name, f"uses {unfilled}, which {why}"))
        except UserError as error:
            report(error)
    return specs


def read_project_file(path: Path, environ: Mapping[str, str]) -> Section:
    """Its servers, with `${NAME}`, `${env:NAME}` and `${NAME:-default}` filled in."""

    def variable(found: re.Match[str]) -> str:
        return environ.get(found[1]) or (found[0] if found[2] is None else found[2])

    def filled(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: filled(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(filled, value))
        return re.sub(r"\$\{(?:env:)?(\w+)(?::-([^{}]*))?\}", variable, value) if isinstance(value, str) else value

    try:
        document = filled(json.loads(read_text(path).rstrip() or "{}"))
    except json.JSONDecodeError as error:
        raise UserError(f"{path}, line {error.lineno}: not valid JSON: {error.msg}.") from error
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} holds a value that is too large or too deeply nested.") from error
    if not isinstance(document, dict) or (document and Section(document).get("mcpServers") is None):
        raise UserError(f'{path} must have the form {{"mcpServers": {{"NAME": {{"command": …}}}}}}.')
    return Section(document, str(path)).section("mcpServers")


def _spec(name: str, server: Section, cwd: Path, tokens: Path | None) -> ServerSpec:
    places = {
        **dict.fromkeys(("workspaceFolder", "workspaceRoot", "CLAUDE_PROJECT_DIR"), str(cwd)),
        **dict.fromkeys(("pathSeparator", "/"), os.sep),
        "workspaceFolderBasename": cwd.name,
        "userHome": os.path.expanduser("~"),
    }

    def placed(text: str) -> str:
        """With the variables that editors define, in the files that they share with us."""
        return _VARIABLE.sub(lambda found: places.get(found[1], found[0]), text)

    command, url = placed(server.text("command")), server.text("url")
    if bool(command) == bool(url):
        raise server.error("command", "or url must be set, and only one of them")
    if url and not url.lower().startswith(("http://", "https://")):
        raise server.error("url", "must start with http:// or https://")
    tools, headers = server.section("tools"), server.section("headers")
    return ServerSpec(
        name=name,
        command=(os.path.expanduser(command), *map(placed, _arguments(server))) if command else (),
        cwd=cwd / os.path.expanduser(placed(server.text("cwd"))) if command else None,
        env=tuple((key, placed(value)) for key, value in server.section("env").texts().items()),
        url=url,
        headers=tuple(headers.texts().items()),
        sse=server.word("transport" if server.text("transport") else "type", _TRANSPORTS, "") == "sse",
        legacy=server.word("mode", ("auto", "legacy"), "auto") == "legacy",
        timeout=server.number("timeout", 300, minimum=0.01),
        connect_timeout=server.number("connect_timeout", 60, minimum=0.01),
        include=tools.items("include"),
        exclude=tools.items("exclude"),
        oauth=_oauth(server.section("oauth"), tokens) if url and tokens and not headers.get("authorization") else None,
    )


def _oauth(oauth: Section, tokens: Path) -> OAuth:
    """Under Hermes Agent's names, or Claude Code's."""
    return OAuth(
        tokens=tokens,
        issuer=oauth.text("issuer"),
        client_id=oauth.text("client_id", "clientId"),
        client_secret=oauth.text("client_secret"),
        scope=" ".join(oauth.items("scope") or oauth.items("scopes")),
        redirect_port=oauth.integer("redirect_port", oauth.integer("callbackPort", 0, maximum=65535), maximum=65535),
    )


def _unfilled(spec: ServerSpec) -> str:
    """A shell among the arguments can still fill in what the server is given or inherits."""
    given = {"HOME", "PATH", "PWD", "USER", *dict(spec.env)}
    settings = (spec.url, str(spec.cwd), *(value for _, value in (*spec.env, *spec.headers)))
    names = [name for text in spec.command for name in _VARIABLE.findall(text) if name not in given]
    names += [name for text in settings for name in _VARIABLE.findall(text)]
    return ", ".join(f"${{{name}}}" for name in dict.fromkeys(names))


def _arguments(server: Section) -> list[str]:
    if isinstance(given := server.get("args"), list | tuple):
        return [item if isinstance(item, str) else json.dumps(item, default=str).strip('"') for item in given]
    try:
        return shlex.split(server.text("args"))
    except ValueError as error:
        raise server.error("args", f"must be a list, or words as in a shell: {error}") from None
