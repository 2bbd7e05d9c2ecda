"""The one typed settings object. A flag beats the environment, which beats `.env`, which beats `config.yaml`."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, Protocol, TypeVar, get_args

from agent.configuration.config import Section, read_config, read_dotenv
from agent.configuration.endpoints import (
    CHATGPT,
    Endpoint,
    plan_endpoint,
    read_endpoint,
    read_main_endpoint,
    read_providers,
    with_model,
)
from agent.configuration.home import Home
from agent.errors import UserError

Value = TypeVar("Value")
Mode = Literal["ask", "edits", "auto", "plan", "sandbox"]
MODES: tuple[Mode, ...] = get_args(Mode)
_HERMES_MODES: dict[str, Mode] = {"manual": "ask", "smart": "ask", "off": "auto"}


@dataclass(frozen=True)
class Settings:
    """What the core needs. A feature with many settings reads its own from `config` and `env`."""

    home: Home
    config: Section = field(repr=False)
    env: Section = field(repr=False)  # the environment over `.env`
    environ: Mapping[str, str] = field(repr=False)  # the environment alone
    dotenv: Mapping[str, str] = field(repr=False)
    providers: Mapping[str, Endpoint]
    endpoint: Endpoint | None  # None before the first run's set-up, and until a local model has started
    local: str | None  # run a model on this machine: a GGUF file, or "" for the default one
    mode: Mode
    max_rounds: int
    terminal_timeout: float
    approval_timeout: float
    compaction_threshold: float
    context_file_max_chars: int
    mode_is_chosen: bool = True  # False: neither a flag nor the config names one
    mistakes: tuple[str, ...] = ()  # bad values that a conversation needs. Defaults stand in their place
    warnings: tuple[str, ...] = ()  # bad values that it does not need

    @property
    def user_home(self) -> Path:
        """Where other agents keep their files."""
        return Path(self.environ.get("HOME") or Path.home())

    def require_endpoint(self) -> Endpoint:
        if self.mistakes:
            raise UserError(self.mistakes[0])
        if self.endpoint is None:
            raise UserError(
                "No model is set. Run `hermes-tui` once to choose one, pass --local, "
                "or set OPENAI_BASE_URL, OPENAI_API_KEY and HERMES_MODEL."
            )
        return self.endpoint

    def auxiliary(self, task: str, main: Endpoint) -> Endpoint:
        """The endpoint under `auxiliary.<task>`; equal to `main` when none is set."""
        return read_endpoint(self.config.section("auxiliary").section(task), self.env, self.providers, main)


class HasSettings(Protocol):
    settings: Settings


def load_settings(
    environ: Mapping[str, str] = os.environ,
    *,
    model: str = "",
    mode: Mode | None = None,
    local: str | None = None,
    lenient: bool = False,
) -> Settings:
    """Read the home's files, creating the home if need be. `model`, `mode` and `local` are the flags.

    `lenient` is for a command that may need no conversation: a bad value then stops only `require_endpoint`.
    """
    home = Home.find(environ)
    home.create()
    dotenv = read_dotenv(home.dotenv)
    variables = {**dotenv, **{name: value for name, value in environ.items() if value}}
    config = read_config(home.config, variables)
    env = Section(variables | ({"HERMES_MODEL": model} if model else {}))
    mistakes: list[str] = []
    warnings: list[str] = []

    def tried(read: Callable[[], Value], default: Value, *, needed: bool = True) -> Value:
        try:
            return read()
        except UserError as error:
            (mistakes if needed else warnings).append(str(error))
            return default

    def number(section: str, key: str, default: float, minimum: float, maximum: float = 1e12) -> float:
        return tried(lambda: config.section(section).number(key, default, minimum, maximum), default)

    broken: dict[str, UserError] = {}
    providers: dict[str, Endpoint] = tried(lambda: read_providers(config, env, broken), {})
    if home.chatgpt_tokens.exists():
        providers.setdefault(CHATGPT, plan_endpoint(home.chatgpt_tokens))
    warnings += [f"{error} That provider is left out." for error in broken.values()]
    is_overruled = local is not None or _environment_replaces_the_provider(config, env)
    endpoint = tried(lambda: _main_endpoint(config, env, providers, broken), None, needed=not is_overruled)
    if is_overruled and endpoint is None:
        endpoint = tried(lambda: _main_endpoint(Section({}), env, providers, broken), None)
    if local is None and endpoint is None and isinstance(config.get("model"), Mapping) and not mistakes:
        section = config.section("model")
        local = section.text("default") if section.text("provider").lower() == "local" else None

    approvals = tried(lambda: config.section("approvals"), Section({}))
    modes = {mode: mode for mode in MODES} | _HERMES_MODES
    settings = Settings(
        home=home,
        config=config,
        env=env,
        environ=dict(environ),
        dotenv=dotenv,
        providers=providers,
        endpoint=endpoint if local is None else None,
        local=local,
        mode=mode or modes[tried(lambda: approvals.word("mode", list(modes), "ask"), "ask")],
        max_rounds=tried(lambda: config.section("agent").integer("max_turns", 90, minimum=1), 90),
        terminal_timeout=number("terminal", "timeout", 180, minimum=0.1),
        approval_timeout=number("approvals", "timeout", 60, minimum=0.01),
        compaction_threshold=number("compression", "threshold", 0.8, minimum=0.05, maximum=1),
        context_file_max_chars=tried(lambda: config.integer("context_file_max_chars", 20_000, minimum=100), 20_000),
        mode_is_chosen=bool(mode) or approvals.get("mode") not in (None, ""),
    )
    if mistakes and not lenient:
        raise UserError(mistakes[0])
    return replace(settings, mistakes=tuple(dict.fromkeys(mistakes)), warnings=tuple(warnings))


def _main_endpoint(
    config: Section, env: Section, providers: Mapping[str, Endpoint], broken: Mapping[str, UserError]
) -> Endpoint | None:
    name = env.text("HERMES_MODEL")
    prefix, colon, _ = name.partition(":")
    chosen = config.section("model").text("provider") if isinstance(config.get("model"), Mapping) else ""
    for provider in (prefix if colon else "", chosen.removeprefix("custom:")):
        if provider and provider.lower() in broken:
            raise broken[provider.lower()]
    endpoint = read_main_endpoint(config, env, providers)
    named = with_model(endpoint or Endpoint(""), name, providers)
    return named if name and named.base_url else endpoint


def _environment_replaces_the_provider(config: Section, env: Section) -> bool:
    """Then what the config says of another server, which we may be unable to reach at all, is not needed."""
    model = config.get("model")
    names_a_provider = isinstance(model, Mapping) and Section(model).get("provider")
    return bool(names_a_provider and env.text("OPENAI_BASE_URL") and env.text("HERMES_MODEL"))
