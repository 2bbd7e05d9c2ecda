"""Writes the manual's reference pages from the code: `uv run python -m tests.reference`."""

import argparse
import asyncio
import re
import tempfile
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

from agent.commands import registry
from agent.configuration.config import Section
from agent.learning.providers.link import ProviderLink
from agent.learning.providers.mem0 import Mem0
from agent.llm.local import engines, server
from agent.options import Options
from agent.runtime import Runtime
from agent.sandbox.choice import read_sandbox_settings
from agent.settings import load_settings
from agent.tools.mcp.specs import read_specs
from hermes_tui import cli, theme
from hermes_tui.gateways.mattermost.settings import read_bot_settings
from hermes_tui.gateways.runs_api.settings import read_api_settings
from hermes_tui.hosting.detached import idle_seconds
from hermes_tui.keymap import binding_classes
from hermes_tui.screens.chat.help import CHAT_PARTS, keys_markdown
from hermes_tui.screens.chat.screen import ChatScreen
from hermes_tui.screens.login import LoginScreen
from tests.support.model import ScriptedModel, call

ROOT = Path(__file__).parent.parent
MADE = "<!-- Made from the code by `uv run python -m tests.reference`. -->"
ENDPOINT_KEYS = {
    *("provider", "api", "url", "base_url", "default", "api_key", "key_env", "api_mode", "transport"),
    *("context_length", "max_tokens", "reasoning_effort"),
}
HERMES_AGENT_SPELLINGS = {"model.api", "model.url", "model.transport", "web.backend"}
EXPLAINED_ON = {
    "agent.small_model": "local-model",
    "agent.reasoning": "models",
    "agent.": "app",
    "approvals.": "approvals",
    "sandbox.": "sandbox",
    "detach.": "many-sessions",
    "command_allowlist": "approvals",
    "auxiliary.background_review.": "review",
    "memory.nudge": "review",
    "skills.creation": "review",
    "compression.": "sessions",
    "context_file": "instructions",
    "display.show_reasoning": "mattermost",
    "display.": "app",
    "gateway.": "runs-api",
    "platforms.": "runs-api",
    "local.": "local-model",
    "mattermost.": "mattermost",
    "mcp_servers.": "mcp",
    **dict.fromkeys(
        ("memory.provider", "memory.mem0", "memory.recall", "memory.flush", "memory.user_id"), "memory-providers"
    ),
    "memory.": "memory",
    "model.": "models",
    "skills.": "skills",
    "templates.": "templates",
    "terminal.": "tools",
    "web.": "web",
}


def commands():
    parsers = [cli.main_parser()]
    for name, summary in cli.SUBCOMMANDS.items():
        parsers.append(argparse.ArgumentParser(f"hermes-tui {name}", description=summary))
        cli.describe_subcommand(name, parsers[-1])
    lines = ["# Commands", "## Slash commands", registry.help_table((registry.HELP, *registry.BUILT_IN))]
    lines += ["Each [skill and prompt file](skills.md) is a command too.", "## The command line"]
    for parser in parsers:
        lines += (
            [f"### `{parser.prog}`", "\n".join(["| | |", "|---|---|", *_options(parser)])] if _options(parser) else []
        )
    return lines


def _options(parser, verb=""):
    """Not argparse's own help, whose layout differs between Python versions."""
    rows = []
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for choice in action._choices_actions:
                child = action.choices[choice.dest]
                values = [_value(each) for each in child._actions if not each.option_strings]
                rows.append(f"| `{' '.join([choice.metavar, *values])}` | {choice.help} |")
                rows += _options(child, f"{choice.dest} ")
        elif action.dest != "help" and (action.option_strings or not verb):
            usage = f"{verb}{', '.join(action.option_strings)} {_value(action)}".strip()
            rows.append(f"| `{usage}` | {(action.help or '').replace('%(default)s', str(action.default))} |")
    return rows


def _value(action):
    value = action.metavar or ("\\|".join(action.choices) if action.choices else action.dest.upper())
    return "" if action.nargs == 0 else f"[{value}]" if action.nargs in ("?", "*") else value


def keys():
    covered = {base for part in CHAT_PARTS.values() for base in part.__mro__}
    classes = [kind for kind in binding_classes() if kind not in covered]
    classes.remove(LoginScreen)  # it is the set-up screen, opened later
    leaves = [kind for kind in classes if not any(kind in other.__mro__[1:] for other in classes)]
    others = {re.sub(r"(?<=.)[A-Z]", lambda found: f" {found[0].lower()}", kind.__name__): kind for kind in leaves}
    moving = "Move any key under `keymap` in `config.yaml`, as [the app's page](app.md#looks-and-keys) shows."
    return ["# Keys", moving, keys_markdown({}, CHAT_PARTS | dict(sorted(others.items())))]


async def _use_every_feature(home, model):
    (home / "config.yaml").write_text(
        "model: {default: m, api_mode: auto}\nweb: {search_backend: 'off'}\n"
        "providers: {NAME: {base_url: 'http://localhost'}}\n"
        "mcp_servers: {NAME: {command: x, enabled: false}}\n"
    )
    secrets = dict.fromkeys(("API_SERVER_KEY", "MATTERMOST_TOKEN", "MEM0_API_KEY"), "x" * 26)
    addresses = {"OPENAI_BASE_URL": model.url, "MATTERMOST_URL": "http://localhost"}
    settings = load_settings({"HERMES_TUI_HOME": str(home), "HOME": str(home), **secrets, **addresses})
    async with Runtime(settings) as runtime:
        conversation = await runtime.start(Options(home, mode="auto"))
        skill = {"action": "create", "name": "s", "content": "---\nname: s\ndescription: d\n---\nbody"}
        fact = {"target": "user", "action": "add", "content": "Likes tea"}
        model.play(call(("terminal", {"command": "true"}), ("memory", fact), ("skill_manage", skill)))
        await conversation.ask("hi")
        for task in ("side_question", "background_review"):
            conversation.model_for(task)
        await ProviderLink(runtime).close()
        idle_seconds(runtime)
    for server_kind in ({"command": "x"}, {"url": "http://localhost"}):
        read_specs(Section({"NAME": server_kind}, "config.yaml", "mcp_servers."), home, print, home)
    read_api_settings(settings), read_bot_settings(settings), Mem0(settings)
    engines.choose_engine(settings, True), engines.channel(settings), read_sandbox_settings(settings)
    server._window(settings, SimpleNamespace(context_length=0))
    theme.chosen(settings, ["dark", "light"]), ChatScreen(settings, home)


def settings_read():
    """Each key of config.yaml that the product asks for, with its kind and default, seen by watching it ask."""
    seen = {}

    def watching(kind, method):
        def watch(section, *arguments, **options):
            result = method(section, *arguments, **options)
            key = arguments[0] if arguments else ""
            is_chat = key.startswith("MATTERMOST_")
            name = f"mattermost.{key.removeprefix('MATTERMOST_').lower()}" if is_chat else section._path + key
            if key and (is_chat or section._source.endswith("config.yaml")):
                is_default = section.get(key) is None and result not in ("", ())
                shown = f"{result:g}" if isinstance(result, float) else str(result)
                default = (shown.lower() if kind == "true or false" else shown) if is_default else ""
                words = arguments[1] if kind == "word" else ()
                if kind != "text" or name not in seen:  # the other kinds are read through `text`
                    seen[name] = (", ".join(filter(None, words)) or kind, default)
            return result

        return watch

    kinds = {"text": "text", "word": "word", "flag": "true or false", "number": "number"}
    kinds |= {"integer": "whole number", "items": "list"}
    with ExitStack() as stack:
        for name, kind in kinds.items():
            stack.enter_context(patch.object(Section, name, watching(kind, getattr(Section, name))))
        home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        asyncio.run(_use_every_feature(home, stack.enter_context(ScriptedModel())))
    return seen


def settings():
    rows = ["| Key | Takes | Default | See |", "|---|---|---|---|"]
    for name, (kind, default) in sorted(settings_read().items()):
        is_repeat = name.startswith(("auxiliary.", "providers.")) and name.rpartition(".")[2] in ENDPOINT_KEYS
        if not is_repeat and name not in HERMES_AGENT_SPELLINGS:
            page = next(page for start, page in EXPLAINED_ON.items() if name.startswith(start))
            rows.append(f"| `{name}` | {kind} | {default} | [{page}]({page}.md) |")
    return [
        "# Settings",
        "A flag beats the environment, which beats `.env`, which beats `config.yaml`. Both files are in the home:\n"
        "`$HERMES_TUI_HOME`, or else `~/.hermes-tui`. With `OPENAI_BASE_URL`, `OPENAI_API_KEY` and `HERMES_MODEL`\n"
        "set, every front end starts with no question asked.",
        "Save them as UTF-8, with any line ends, up to 1 MiB. Keys match in any letter case, an empty value counts as\n"
        "unset, `${NAME}` takes a variable's value, and a list may be one text with commas. A fault is reported with\n"
        "its line. Unknown keys are ignored, so a Hermes Agent config loads.",
        "`providers.NAME`, [`fallback_model`](providers.md), `auxiliary.side_question` and\n"
        "`auxiliary.background_review` take the keys of `model`.\n"
        "`hooks` holds [hooks](hooks.md), and `model_aliases` the models of [named agents](instructions.md).\n"
        "`keymap` takes the names in [keys](keys.md). Each `mattermost` key is also a `MATTERMOST_*` variable.",
        "\n".join(rows),
    ]


def pages():
    return {"commands.md": commands(), "keys.md": keys(), "settings.md": settings()}


def text_of(parts):
    return "\n\n".join([parts[0], MADE, *parts[1:]]) + "\n"


if __name__ == "__main__":
    for name, parts in pages().items():
        (ROOT / "docs" / name).write_text(text_of(parts))
