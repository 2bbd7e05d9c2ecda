"""Writes the manual's reference pages from the code: `uv run python -m tests.reference`."""

import argparse
import asyncio
import re
import tempfile
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import yaml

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
from hermes_tui.hosting.host import idle_seconds
from hermes_tui.keymap import binding_classes
from hermes_tui.screens.chat.help import CHAT_PARTS, GROUPS, keys_markdown
from hermes_tui.screens.chat.screen import ChatScreen
from hermes_tui.widgets.keys import bindings_of, key_name
from tests.support.model import ScriptedModel, call

ROOT = Path(__file__).parent.parent
MADE = "<!-- Made from the code by `uv run python -m tests.reference`. -->"
ENDPOINT_KEYS = {
    *("provider", "api", "url", "base_url", "default", "api_key", "key_env", "api_mode", "transport"),
    *("context_length", "max_tokens", "reasoning_effort"),
}
OTHER_SPELLINGS = {
    *("model.api", "model.url", "model.transport", "web.backend", "agent.reasoning_effort", "display.show_reasoning"),
    *(f"mcp_servers.NAME.{key}" for key in ("disabled", "transport", "oauth.callbackPort", "oauth.scopes")),
}
WORDS = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_text())


def table(headings, rows):
    return "\n".join([f"| {' | '.join(headings)} |", "|---" * len(headings) + "|", *rows])


def commands():
    left = {command.name: command for command in (registry.HELP, *registry.BUILT_IN)}
    groups = {title: [left.pop(name) for name in names.split()] for title, names in GROUPS.items()}
    lines = ["# Commands", "## In the app", "Each [skill and prompt file](skills.md) is a command too."]
    for title, group in (groups | {"More": list(left.values())}).items():
        lines += [f"### {title}", registry.help_table(group)] if group else []
    flags = _options(cli.main_parser())
    lines += ["## In the shell", table(["`hermes-tui`", "Meaning"], flags)]
    for name, summary in cli.SUBCOMMANDS.items():
        cli.describe_subcommand(name, parser := argparse.ArgumentParser())
        rows = _options(parser)
        shared = [re.search(r"--[\w-]+", row)[0] for row in rows if row in flags]
        also = f" It takes {', '.join(f'`{flag}`' for flag in shared)}." if shared else ""
        lines += [f"### `hermes-tui {name}`", f"{summary[0].upper()}{summary[1:]}.{also}"]
        lines += [table(["Argument", "Meaning"], own)] if (own := [row for row in rows if row not in flags]) else []
    return lines


def _options(parser, verb=""):
    """Not argparse's own help, whose layout differs between Python versions."""
    rows = []
    has_verbs = any(isinstance(action, argparse._SubParsersAction) for action in parser._actions)
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for choice in action._choices_actions:
                child = action.choices[choice.dest]
                values = [_value(each) for each in child._actions if not each.option_strings]
                rows.append(f"| `{' '.join([choice.metavar, *values])}` | {choice.help} |")
                rows += _options(child, f"{choice.dest} ")
        elif has_verbs:
            continue  # these repeat the options of the default verb
        elif action.dest != "help" and (action.option_strings or not verb):
            usage = f"{verb}{', '.join(action.option_strings)} {_value(action)}".strip()
            rows.append(f"| `{usage}` | {(action.help or '').replace('%(default)s', str(action.default))} |")
    return rows


def _value(action):
    value = action.metavar or ("\\|".join(action.choices) if action.choices else action.dest.upper())
    return "" if action.nargs == 0 else f"[{value}]" if action.nargs in ("?", "*") else value


def keys():
    covered = {binding.id for part in CHAT_PARTS.values() for binding in bindings_of(part)}
    others = {}
    for binding in (binding for kind in binding_classes() for binding in bindings_of(kind)):
        if binding.id not in covered:
            screen, name = binding.id.split(".", 1)
            others.setdefault(screen, {})[name] = key_name(binding.key.split(",")[0].lower())
    rows = [
        f"| {screen} | {' · '.join(f'{name} `{key}`' for name, key in sorted(names.items()))} |"
        for screen, names in sorted(others.items())
    ]
    return [
        "# Keys",
        "To [move a key](app.md#change-the-look-or-the-keys), put its name under `keymap` in `config.yaml`.",
        keys_markdown({}),
        "## Other screens",
        "Each shows its main keys at its foot. In `keymap`, join the screen and the name, as in `changes.revert`.",
        table(["Screen", "Names and keys"], rows),
    ]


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
        await (await runtime.start(Options(home, scope="room"))).ask("hi")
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
    unlisted = {
        name: facts
        for name, facts in settings_read().items()
        if name not in OTHER_SPELLINGS
        and not (name.startswith(("auxiliary.", "providers.")) and name.rpartition(".")[2] in ENDPOINT_KEYS)
    }
    lines = [
        "# Settings",
        "Settings go in `config.yaml`, and variables in `.env`. Both are in [the home](files.md). A flag beats the\n"
        "environment, which beats `.env`, which beats `config.yaml`.",
        "In `config.yaml`, `${NAME}` takes a variable's value. Unknown keys are ignored, so a Hermes Agent config\n"
        "loads. Other pages describe [`keymap`](keys.md), [`hooks`](hooks.md) and\n"
        "[`model_aliases`](instructions.md#sub-agents).",
    ]
    for title, group in WORDS["settings"].items():
        rows = []
        for key, meaning in group["keys"].items():
            kind, default = unlisted.pop(group.get("prefix", "") + key)
            choices = f". One of `{kind.replace(', ', '`, `')}`" if "," in kind and key != "display.theme" else ""
            rows.append(f"| `{key}` | {default} | {meaning}{choices} |")
        lines += [f"## {title}", *filter(None, [group.get("intro")]), table(["Key", "Default", "Meaning"], rows)]
    assert not unlisted, f"say in tests/reference.yaml what these mean: {sorted(unlisted)}"
    return lines


def limits():
    def constant(found):
        value = getattr(import_module(found[1]), found[2])
        if found[3] == "size":
            units = {"GiB": 2**30, "MiB": 2**20, "MB": 10**6, "kB": 1000, "bytes": 1}
            return next(f"{value // size:,} {unit}" for unit, size in units.items() if value % size == 0)
        return f"{value / 86_400:g} days" if found[3] == "days" else f"{value:,.0f}"

    lines = ["# Limits", "These are fixed. The limits that you can change are [settings](settings.md)."]
    for title, group in WORDS["limits"].items():
        rows = [re.sub(r"\{([\w.]+):(\w+)\|?(\w*)\}", constant, f"| {what} | {most} |") for what, most in group.items()]
        lines += [f"## {title}", table(["What", "At most"], rows)]
    return lines


def pages():
    return {"commands.md": commands(), "keys.md": keys(), "settings.md": settings(), "limits.md": limits()}


def text_of(parts):
    return "\n\n".join([parts[0], MADE, *parts[1:]]) + "\n"


if __name__ == "__main__":
    for name, parts in pages().items():
        (ROOT / "docs" / name).write_text(text_of(parts))
