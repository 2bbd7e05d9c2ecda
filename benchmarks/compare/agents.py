"""How each agent is set up to talk to the scripted model, in a home of its own and otherwise on its defaults."""

import json
import os
import shlex
import sys
from dataclasses import dataclass
from pathlib import Path

WINDOW = 2_000_000  # tokens, so that nobody compacts


@dataclass
class Agent:
    command: list[str]
    environ: dict[str, str]
    shell_tool: str


def hermes_tui(home, model, program):
    environ = {"OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": "none", "HERMES_MODEL": model.name}
    return Agent(shlex.split(program), _basics(home) | environ, "terminal")


def pi(home, model, program):
    served = {"api": "openai-completions", "baseUrl": model.url, "apiKey": "none"}
    served["models"] = [{"id": model.name, "contextWindow": WINDOW}]
    _save(home / ".pi" / "agent" / "models.json", {"providers": {"bench": served}})
    command = [*shlex.split(program), "--offline", "--provider", "bench", "--model", model.name]
    return Agent(command, _basics(home) | {"PI_TELEMETRY": "0"}, "bash")


def opencode(home, model, program):
    served = {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": model.url}}
    served["models"] = {model.name: {"limit": {"context": WINDOW, "output": 16_000}}}
    settings = {"model": f"bench/{model.name}", "provider": {"bench": served}, "autoupdate": False}
    _save(home / ".config" / "opencode" / "opencode.json", settings)
    downloads = ("MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS")  # it would wait for each of these to fail
    return Agent(shlex.split(program), _basics(home) | {f"OPENCODE_DISABLE_{each}": "1" for each in downloads}, "bash")


OURS = "hermes-tui"
SET_UP = {OURS: hermes_tui, "pi": pi, "opencode": opencode}
PROGRAMS = {OURS: shlex.quote(str(Path(sys.executable).with_name(OURS))), "pi": "pi", "opencode": "opencode"}


def _basics(home):
    return {"HOME": str(home), "PATH": os.environ["PATH"], "LANG": "C.UTF-8", "DO_NOT_TRACK": "1"}


def _save(path, settings):
    path.parent.mkdir(parents=True)
    path.write_text(json.dumps(settings))
