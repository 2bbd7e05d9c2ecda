"""The one typed settings object. A flag beats the environment, which beats `.env`, which beats `config.yaml`."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, Protocol, get_args

from agent.configuration.config import Section, read_config, read_dotenv
from agent.configuration.endpoints import Endpoint, read_endpoint, read_main_endpoint, read_providers, with_model
from agent.configuration.home import Home
from agent.errors import UserError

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

    def require_endpoint(self) -> Endpoint:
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
    environ: Mapping[str, str] = os.environ, *, model: str = "", mode: Mode | None = None, local: str | None = None
) -> Settings:
    """Read the home's files, creating the home if need be. The keyword arguments are the flags."""
    home = Home.find(environ)
    home.create()
    dotenv = read_dotenv(home.dotenv)
    variables = {**dotenv, **{name: value for name, value in environ.items() if value}}
    config = read_config(home.config, variables)
    env = Section(variables | ({"HERMES_MODEL": model} if model else {}))
    providers = read_providers(config, env)
    endpoint = read_main_endpoint(config, env, providers)
    if (name := env.text("HERMES_MODEL")) and (named := with_model(endpoint or Endpoint(""), name, providers)).base_url:
        endpoint = named
    if local is None and endpoint is None and isinstance(config.get("model"), Mapping):
        section = config.section("model")
        local = section.text("default") if section.text("provider").lower() == "local" else None

    approvals = config.section("approvals")
    modes = {mode: mode for mode in MODES} | _HERMES_MODES
    return Settings(
        home=home,
        config=config,
        env=env,
        environ=dict(environ),
        dotenv=dotenv,
        providers=providers,
        endpoint=endpoint if local is None else None,
        local=local,
        mode=mode or modes[approvals.word("mode", list(modes), "ask")],
        max_rounds=config.section("agent").integer("max_turns", 90, minimum=1),
        terminal_timeout=config.section("terminal").number("timeout", 180, minimum=0.1),
        approval_timeout=approvals.number("timeout", 60, minimum=0.01),
        compaction_threshold=config.section("compression").number("threshold", 0.8, minimum=0.05, maximum=1),
        context_file_max_chars=config.integer("context_file_max_chars", 20_000, minimum=100),
        mode_is_chosen=bool(mode) or approvals.get("mode") not in (None, ""),
    )
