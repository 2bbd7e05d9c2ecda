"""Brings the settings that mean the same here, and the variables that they need. This blocks."""

import re
import tempfile
from collections.abc import Iterator, Mapping
from functools import reduce
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from agent.configuration import config_edit
from agent.configuration.config import Section, read_config, read_dotenv
from agent.configuration.endpoints import KNOWN_PROVIDERS, Endpoint, same_server
from agent.errors import UserError
from agent.hooks.definitions import read_hooks
from agent.importing.job import Job, Key
from agent.messages import Json
from agent.settings import Settings, load_settings

Keys = tuple[str, ...]
# For each section, the keys to bring; None for all of them.
_SHARED: dict[str, Keys | None] = {
    "mcp_servers": None,
    "mattermost": None,
    "memory": None,
    "skills": ("external_dirs", "disabled", "creation_nudge_interval", "write_approval"),
    "auxiliary": ("background_review", "side_question"),
    "agent": ("max_turns", "reasoning_effort"),
    "terminal": ("timeout",),
}
_KINDS = {
    "model": "model",
    "providers": "provider",
    "mcp_servers": "MCP server",
    "mattermost": "Mattermost setting",
    "hooks": "hook event",
}
_MEMORY_PROVIDERS = ("", "none", "off", "honcho", "mem0", "supermemory")
_PREFIXES = ("MATTERMOST_", "API_SERVER_", "HONCHO_", "MEM0_", "SUPERMEMORY_", "SEARXNG_", "TAVILY_", "BRAVE_")
_OTHER_NAMES = {"openai-api": "openai", "google": "gemini", "kimi-coding": "kimi", "moonshot": "kimi", "x-ai": "xai"}
_LOCAL_SERVERS = ("custom", "local", "ollama", "lmstudio", "vllm", "llamacpp")
_LOGINS = ("openai-codex", "copilot", "copilot-acp", "qwen-oauth", "xai-oauth", "minimax-oauth")


def bring_settings(job: Job) -> None:
    home = job.settings.home
    theirs, variables = read_config(job.source / "config.yaml", {}), read_dotenv(job.source / ".env")
    ours, text = read_config(home.config, {}), config_edit.text_of(home.config)
    wanted = dict(_pieces(job, theirs, Section({**job.settings.environ, **variables})))
    accepted: list[Key] = []
    for keys, value in wanted.items():
        key = (_KINDS.get(keys[0], "setting"), ".".join(keys))
        present = reduce(Section.section, keys[:-1], ours).get(keys[-1])
        if present == value or (present is None and key in job.earlier):
            continue
        if present is not None and (keys != ("model",) or _is_chosen(job.settings)):
            job.summary.leave(key[1], "it is set otherwise here, and that was kept")
        elif fault := _fault_in(edited := config_edit.with_value(text, keys, value), job, variables):
            job.summary.leave(key[1], fault)
        else:
            text = edited
            accepted.append(key)
    _bring_variables(job, variables, set(re.findall(r"\w+", str(list(wanted.values())))))
    if accepted:
        config_edit.save(job.outside_source(home.config), text)
    for key in accepted:
        job.record(key)
    if others := list(_unused(theirs)):
        job.summary.leave("Settings that are not used here, or work otherwise", ", ".join(others))


def _pieces(job: Job, config: Section, env: Section) -> Iterator[tuple[Keys, Any]]:
    providers = named_providers(config)
    yield from ((("providers", name), provider) for name, provider in providers.items())
    try:
        if model := model_section(config, env, providers):
            yield ("model",), model
    except UserError as error:
        job.summary.leave("model", str(error))
    yield from _hooks(job, config)
    for name, shared in _SHARED.items():
        section = config.section(name)
        for key in shared or section:
            if (name, key) == ("skills", "external_dirs") and (folders := section.items(key)):
                # A relative path starts at the home, and that is another folder here.
                yield (name, key), [path if path[0] in "~$" else str(job.source / path) for path in folders]
            elif section.get(key) not in (None, [], {}):
                yield (name, key), section.get(key)


def _hooks(job: Job, config: Section) -> Iterator[tuple[Keys, Any]]:
    hooks, problems = read_hooks(config, job.source / "config.yaml", {})
    for problem in problems:
        job.summary.leave("A hook", _placeless(problem))
    for event in dict.fromkeys(hook.event for hook in hooks):
        yield ("hooks", event), config.section("hooks").get(event)


def _unused(config: Section) -> Iterator[str]:
    for name in config:
        if shared := _SHARED.get(name.lower()):
            keys = [f"{name}.{key}" for key in config.section(name) if key.lower() not in shared]
            yield from keys if len(keys) <= 3 else [f"most of {name}"]
        elif name.lower() not in (*_SHARED, "hooks", "model", "providers", "custom_providers") and not name.startswith(
            "_"
        ):
            yield name


def _is_chosen(settings: Settings) -> bool:
    return settings.endpoint is not None or settings.local is not None


def _fault_in(config: str, job: Job, variables: Mapping[str, str]) -> str:
    """An import must never leave settings that stop us from starting, so each change is first tried elsewhere."""
    known = set(map(_placeless, job.settings.warnings))
    with tempfile.TemporaryDirectory(dir=job.settings.home.path) as folder:
        Path(folder, "config.yaml").write_text(config, encoding="utf-8")
        environ = {**variables, **job.settings.dotenv, **job.settings.environ, "OPENAI_BASE_URL": ""}
        try:
            settings = load_settings(environ | {"HERMES_TUI_HOME": folder})
            for task in _SHARED["auxiliary"] or ():
                settings.auxiliary(task, Endpoint(""))
            settings.config.section("memory").word("provider", _MEMORY_PROVIDERS, "")
            if new := [warning for warning in settings.warnings if _placeless(warning) not in known]:
                raise UserError(new[0])
        except UserError as error:
            return _placeless(str(error))
    return ""


def _placeless(fault: str) -> str:
    return re.sub(r"^.*?/config.yaml(, line \d+)?: ", "", fault)


def _bring_variables(job: Job, variables: Mapping[str, str], mentioned: set[str]) -> None:
    home = job.settings.home
    wanted = (mentioned | {name for _, name in KNOWN_PROVIDERS.values()}) - {"OPENAI_BASE_URL", "HERMES_MODEL"}
    # Here OPENAI_API_KEY goes to OPENAI_BASE_URL, or else to OpenAI: it must not change hosts by moving.
    openai = KNOWN_PROVIDERS["openai"][0]
    hosts = (variables.get("OPENAI_BASE_URL") or openai, job.settings.env.text("OPENAI_BASE_URL", default=openai))
    if not same_server(*hosts):
        wanted.discard("OPENAI_API_KEY")
    ours, new, unused = read_dotenv(home.dotenv), {}, []
    for name, value in variables.items():
        if not value or ours.get(name) == value or (name not in ours and ("variable", name) in job.earlier):
            continue
        if name not in wanted and not name.startswith(_PREFIXES):
            unused.append(name)
        elif ours.get(name):
            job.summary.leave(name, "it is set otherwise here, and that was kept")
        else:
            new[name] = value
    if new:
        config_edit.save(
            job.outside_source(home.dotenv), config_edit.with_variables(config_edit.text_of(home.dotenv), new)
        )
    for name in new:
        job.record(("variable", name))
    if unused:
        job.summary.leave("Variables that are not used here, or work otherwise", ", ".join(unused))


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
