"""Hermes Agent's choice of model, restated so that it means the same here."""

from collections.abc import Mapping
from urllib.parse import urlsplit

from agent.configuration.config import Section
from agent.configuration.endpoints import KNOWN_PROVIDERS, same_server
from agent.errors import UserError
from agent.messages import Json

_OTHER_NAMES = {"openai-api": "openai", "google": "gemini", "kimi-coding": "kimi", "moonshot": "kimi", "x-ai": "xai"}
_LOCAL_SERVERS = ("custom", "local", "ollama", "lmstudio", "vllm", "llamacpp")
_LOGINS = ("openai-codex", "copilot", "copilot-acp", "qwen-oauth", "xai-oauth", "minimax-oauth")


def provider_name(name: str) -> str:
    return name.strip().lower().replace(" ", "-")


def named_providers(config: Section) -> dict[str, Json]:
    """The providers under `providers`, and in the older `custom_providers` list."""
    named = config.section("providers")
    sections = [(section.text("name"), section) for section in config.sections("custom_providers")]
    sections += [(name, named.section(name)) for name in named]
    return {provider_name(name): dict(section.values) for name, section in sections if name}


def model_section(config: Section, env: Section, providers: Mapping[str, Json]) -> Json | None:
    """Our `model` section. Raises `UserError` for a provider that we cannot reach."""
    is_mapping = isinstance(config.get("model"), Mapping)
    section = config.section("model") if is_mapping else Section({"default": config.text("model")})
    provider = provider_name(section.text("provider") or env.text("HERMES_INFERENCE_PROVIDER") or "auto")
    provider = _OTHER_NAMES.get(provider, provider).removeprefix("custom:")
    if not (name := section.text("default", "model")) and provider not in providers:
        return None
    model = {key.lower(): section.get(key) for key in section if section.get(key) is not None and key != "model"}
    model |= {"default": name, "provider": provider}
    if provider in providers:
        return model
    if provider in _LOGINS or (provider == "nous" and not (env.text("NOUS_API_KEY") or section.text("api_key"))):
        raise UserError(f"{provider} works through a login, which cannot be moved. Run `hermes-tui` to choose a model.")
    if provider == "anthropic":  # reached here through its compatible endpoint
        return {key: value for key, value in model.items() if key not in ("api_mode", "base_url")}
    if provider in KNOWN_PROVIDERS:
        return model | _key_of(provider, section, env)
    if url := env.text("CUSTOM_BASE_URL") or section.text("base_url") or env.text("OPENROUTER_BASE_URL"):
        return model | {"provider": "custom", "base_url": url} | _key_at(url, section, env)
    if provider != "auto":
        hint = "its address" if provider in _LOCAL_SERVERS else f"the address of {provider}"
        raise UserError(f"config.yaml does not give {hint}. Run `hermes-tui` and type it in.")
    return model | {"provider": "openrouter"}


def _has_key(section: Section) -> bool:
    return bool(section.text("api_key", "api", "key_env", "api_key_env"))


def _key_of(provider: str, section: Section, env: Section) -> Json:
    other_name = provider == "gemini" and env.text("GOOGLE_API_KEY") and not env.text("GEMINI_API_KEY")
    return {"key_env": "GOOGLE_API_KEY"} if other_name and not _has_key(section) else {}


def _key_at(url: str, section: Section, env: Section) -> Json:
    """Hermes Agent takes a key's name from the host's: `api.acme.com` gets `ACME_API_KEY`."""
    if _has_key(section):
        return {}
    try:
        if env.text("OPENAI_API_KEY") and same_server(url, env.text("OPENAI_BASE_URL")):
            return {"api_key": env.text("OPENAI_API_KEY")}
        vendor = "".join((urlsplit(url).hostname or "").split(".")[-2:-1])
    except ValueError as error:
        raise UserError(f"{url!r} is not an address: {error}.") from None
    variable = f"{vendor.upper().replace('-', '_')}_API_KEY"
    tied_elsewhere = variable in {name for _, name in KNOWN_PROVIDERS.values()}
    return {"key_env": variable} if env.text(variable) and not tied_elsewhere else {}
