"""The environment of a child process: the user's own, without our keys and with nothing that waits for a terminal."""

import re
from collections.abc import Iterator, Mapping

from agent.configuration.endpoints import KNOWN_PROVIDERS
from agent.settings import Settings

_SECRET_NAME = re.compile(r"(?i)(?:key|token|secret|password|authorization)$|^api$")
_OUR_PREFIXES = (
    *("HERMES_", "MATTERMOST_", "API_SERVER_", "MEM0_", "HONCHO_", "SUPERMEMORY_"),
    *("TAVILY_", "BRAVE_", "EXA_", "FIRECRAWL_", "SEARXNG_"),
    *(variable.removesuffix("API_KEY") for _, variable in KNOWN_PROVIDERS.values()),
)
_SHORTEST_SECRET = 8  # a placeholder such as "none" must not take unrelated variables with it
_NO_TERMINAL = {
    "TERM": "dumb",
    "NO_COLOR": "1",
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "GIT_EDITOR": "true",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_OPTIONAL_LOCKS": "0",
    "PYTHONUNBUFFERED": "1",
}


def child_environment(settings: Settings, *, has_terminal: bool = False) -> dict[str, str]:
    """`.env` is never passed on. A key is found by its name and by its value, since it may stand under any name."""
    names = {name for name in settings.environ if name.startswith(_OUR_PREFIXES) and _SECRET_NAME.search(name)}
    secrets = {settings.environ[name] for name in names}
    for name, value in [*settings.dotenv.items(), *_leaves(settings.config.values)]:
        if name.lower() in ("key_env", "api_key_env"):
            names.add(value)
        elif _SECRET_NAME.search(name) and "://" not in value:
            names.add(name)
            secrets.add(value.removeprefix("Bearer "))
    secrets.update(endpoint.api_key for endpoint in (settings.endpoint, *settings.providers.values()) if endpoint)
    telling = [secret for secret in secrets if len(secret) >= _SHORTEST_SECRET]

    def holds_secret(value: str) -> bool:
        # Whole words only: the key "lm-studio" must not cost a PATH with ~/.cache/lm-studio/bin in it.
        return any(secret in (value, *re.split(r"[\s=:@&,;\"']", value)) for secret in telling if secret in value)

    kept = {name: value for name, value in settings.environ.items() if name not in names and not holds_secret(value)}
    kept.pop("CDPATH", None)  # `cd` must go where the approvals think it goes
    wanted = settings.config.section("terminal").items("env_passthrough")
    kept |= {} if has_terminal else _NO_TERMINAL
    return kept | {name: settings.env.text(name) for name in wanted if settings.env.text(name)}


def _leaves(value: object, name: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from _leaves(item, str(key))
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(item, name)
    elif isinstance(value, str):
        yield name, value
