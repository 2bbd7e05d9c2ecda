"""Which server, model and key to use. A key goes only to the host that it was given for."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

from agent.configuration.config import Section
from agent.errors import UserError

ApiMode = Literal["auto", "chat_completions", "responses", "anthropic_messages"]
REASONING_EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
CHATGPT = "chatgpt"  # the provider that a sign-in gives, in place of a key
KNOWN_PROVIDERS = {
    "openai": ("https://api.openai.com/v1", "OPENAI_API_KEY"),
    "openrouter": ("https://openrouter.ai/api/v1", "OPENROUTER_API_KEY"),
    "anthropic": ("https://api.anthropic.com/v1", "ANTHROPIC_API_KEY"),
    "gemini": ("https://generativelanguage.googleapis.com/v1beta/openai", "GEMINI_API_KEY"),
    "deepseek": ("https://api.deepseek.com/v1", "DEEPSEEK_API_KEY"),
    "mistral": ("https://api.mistral.ai/v1", "MISTRAL_API_KEY"),
    "groq": ("https://api.groq.com/openai/v1", "GROQ_API_KEY"),
    "xai": ("https://api.x.ai/v1", "XAI_API_KEY"),
    "kimi": ("https://api.moonshot.ai/v1", "KIMI_API_KEY"),
    "nous": ("https://inference-api.nousresearch.com/v1", "NOUS_API_KEY"),
}
_API_MODES: dict[str, ApiMode] = {
    "auto": "auto",
    "chat_completions": "chat_completions",
    "responses": "responses",
    "codex_responses": "responses",  # Hermes Agent's name for it
    "anthropic_messages": "anthropic_messages",
}


@dataclass(frozen=True)
class Endpoint:
    base_url: str
    model: str = ""
    api_key: str = field(default="", repr=False)
    provider: str = ""  # its name under `providers`, or a known provider's
    api_mode: ApiMode = "auto"
    context_length: int = 0  # 0: find out
    max_tokens: int = 0  # 0: send no cap
    reasoning_effort: str = ""
    extra_headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    extra_body: Mapping[str, Any] = field(default_factory=dict)
    prices: Mapping[str, float] = field(default_factory=dict)  # US dollars a million tokens: input, cached, output
    token_file: Path | None = None  # a ChatGPT plan's tokens, which stand in for `api_key`

    @property
    def host(self) -> str:
        return urlsplit(self.base_url).hostname or ""


def same_server(first: str, second: str) -> bool:
    return urlsplit(first.lower())[:2] == urlsplit(second.lower())[:2]


def plan_endpoint(token_file: Path) -> Endpoint:
    return Endpoint(KNOWN_PROVIDERS["openai"][0], provider=CHATGPT, api_mode="responses", token_file=token_file)


def read_providers(config: Section, env: Section, broken: dict[str, UserError] | None = None) -> dict[str, Endpoint]:
    """The known providers whose key is set, then the user's own, by lower-case name.

    Given `broken`, one with a bad value is put there, and leaves the others be.
    """
    known = [Endpoint(url, api_key=env.text(key), provider=name) for name, (url, key) in KNOWN_PROVIDERS.items()]
    providers = {known.provider: known for known in known if known.api_key == _key_for(known.base_url, env) != ""}
    named = config.section("providers")
    listed = [(section.text("name"), section) for section in config.sections("custom_providers")]
    for name, listed_section in [*listed, *((name, None) for name in named)]:
        try:
            providers[name.lower()] = _provider(name.lower(), listed_section or named.section(name), env)
        except UserError as error:
            if broken is None:
                raise
            broken[name.lower()] = error
    return providers


def read_main_endpoint(config: Section, env: Section, providers: Mapping[str, Endpoint]) -> Endpoint | None:
    """The environment's endpoint, else the config's; None until both a server and a model are set."""
    bare_name = not isinstance(config.get("model"), Mapping)
    section = Section({"default": config.text("model")}) if bare_name else config.section("model")
    endpoint = read_endpoint(section, env, providers, Endpoint(""))
    if url := _url(env, "OPENAI_BASE_URL"):
        if endpoint.base_url and not same_server(url, endpoint.base_url):
            endpoint = Endpoint(url, endpoint.model)
        key = env.text("OPENAI_API_KEY") or endpoint.api_key or _key_for(url, env)
        endpoint = replace(endpoint, base_url=url, api_key=key, token_file=None if key else endpoint.token_file)
    model = env.text("HERMES_MODEL", default=endpoint.model)
    is_local = section.text("provider").lower() == "local"
    if (
        not endpoint.base_url
        and not is_local
        and (fallback := providers.get("openrouter" if "/" in model else "openai"))
    ):
        endpoint = _overlay(fallback, section, env)
    effort = config.section("agent").word("reasoning_effort", ("", *REASONING_EFFORTS), endpoint.reasoning_effort)
    return replace(endpoint, model=model, reasoning_effort=effort) if endpoint.base_url and model else None


def read_endpoint(section: Section, env: Section, providers: Mapping[str, Endpoint], base: Endpoint) -> Endpoint:
    """`base`, changed by what a section such as `model` or `auxiliary.side_question` sets."""
    name = section.text("provider").lower().removeprefix("custom:")
    if name in providers:
        base = providers[name]
    elif name in KNOWN_PROVIDERS:
        base = Endpoint(KNOWN_PROVIDERS[name][0], provider=name)
    elif name not in ("", "auto", "main", "custom", "local") and not section.text("base_url"):
        if name == CHATGPT:
            raise section.error("provider", "needs a sign-in first. Run `hermes-tui login chatgpt`")
        choices = ", ".join(sorted({*providers, *KNOWN_PROVIDERS}))
        raise section.error("provider", f"names no provider: {name!r}. Set base_url, or use one of {choices}")
    return _overlay(base, section, env)


def read_fallbacks(config: Section, env: Section, providers: Mapping[str, Endpoint], main: Endpoint) -> list[Endpoint]:
    """The endpoints under `fallback_model`, in order. One that names no provider is on the server of `main`."""
    if isinstance(name := config.get("fallback_model"), str):
        return [with_model(main, name, providers)] if name else []
    sections = config.sections("fallback_model") if isinstance(name, list) else [config.section("fallback_model")]
    endpoints = [read_endpoint(section, env, providers, main) for section in sections]
    return [replace(endpoint, model=endpoint.model or main.model) for endpoint in endpoints]


def with_model(endpoint: Endpoint, name: str, providers: Mapping[str, Endpoint]) -> Endpoint:
    """Another model on the same server, or `PROVIDER:MODEL` on a named one."""
    prefix, colon, model = name.partition(":")
    if (provider := providers.get(prefix.lower())) and (model or (colon and provider.model)):
        endpoint, name = provider, model or provider.model
    if name == endpoint.model or not endpoint.model:
        return replace(endpoint, model=name)
    return replace(endpoint, model=name, context_length=0, prices={})


def _provider(name: str, section: Section, env: Section) -> Endpoint:
    url = KNOWN_PROVIDERS.get(name, ("", ""))[0]
    provider = _overlay(Endpoint(url, api_key=_key_for(url, env)), section, env)
    if not provider.base_url:
        raise section.error("base_url", "is missing")
    return replace(provider, provider=name)


def _overlay(base: Endpoint, section: Section, env: Section) -> Endpoint:
    # Under `providers`, Hermes Agent's `api` is an address; under `model` it is a key.
    api_is_url = "://" in section.text("api")
    url = _url(section, "base_url") or _url(section, "url") or (_url(section, "api") if api_is_url else "")
    if url and not same_server(url, base.base_url):
        base = Endpoint(url, base.model, _key_for(url, env))
        if section.text("provider").lower() == "anthropic":  # the same API, at a proxy's address
            base = replace(base, api_mode="anthropic_messages")
    if (model := section.text("default", "model", "default_model")) and model != base.model:
        base = with_model(base, model, {})
    key = section.text("api_key", *(() if api_is_url else ("api",))) or env.text(section.text("key_env", "api_key_env"))
    mode_key = "api_mode" if section.text("api_mode") else "transport"
    prices = section.section("prices")
    return replace(
        base,
        base_url=url or base.base_url,
        api_key=key or base.api_key,
        api_mode=_API_MODES[section.word(mode_key, list(_API_MODES), base.api_mode)],
        context_length=section.integer("context_length", base.context_length),
        max_tokens=section.integer("max_tokens", base.max_tokens),
        reasoning_effort=section.word("reasoning_effort", ("", *REASONING_EFFORTS), base.reasoning_effort),
        extra_headers={**base.extra_headers, **section.section("extra_headers").texts()},
        extra_body={**base.extra_body, **section.section("extra_body").values},
        prices={**base.prices, **{kind.lower(): prices.number(kind, 0) for kind in prices}},
    )


def _url(section: Section, key: str) -> str:
    if not (url := section.text(key).rstrip("/").removesuffix("/chat/completions").removesuffix("/messages")):
        return ""
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return url
    except ValueError as error:
        raise section.error(key, f"is not an address: {error}") from None
    raise section.error(key, f"must be an address such as http://localhost:8080/v1, not {url!r}")


def _key_for(url: str, env: Section) -> str:
    """`OPENAI_API_KEY` belongs to `OPENAI_BASE_URL` when that is set; any other known key to its vendor."""
    homes = {variable: address for address, variable in KNOWN_PROVIDERS.values()}
    homes["OPENAI_API_KEY"] = env.text("OPENAI_BASE_URL", default=homes["OPENAI_API_KEY"])
    return next((env.text(name) for name, home in homes.items() if same_server(url, home) and env.text(name)), "")
