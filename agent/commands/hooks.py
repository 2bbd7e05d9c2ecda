"""`/hooks`: list the hooks, and say yes or no to those of `~/.claude`."""

import asyncio
from typing import TYPE_CHECKING

from agent.commands.base import Command, Result, Say
from agent.common.text import fenced, revealed
from agent.conversation import Conversation
from agent.errors import UserError
from agent.hooks.loading import NoHooks
from agent.hooks.places import settings_files

if TYPE_CHECKING:
    from agent.hooks.definitions import Hook
    from agent.hooks.runner import HookRunner

_USAGE = "[allow|deny]"
_NOT_RUNNING = {"project": "Off until /trust", "user": "Off until /hooks allow"}


async def trust_project_hooks(conversation: Conversation, *, trusted: bool) -> str:
    """What `/trust` does for hooks. Returns a list of those that it has let run."""
    if not (runner := await _reloaded(conversation)):
        return ""
    hooks = [hook for hook in runner.hooks if hook.source == "project"] if trusted else []
    await asyncio.to_thread(runner.consent.answer, "project", hooks, yes=trusted)
    runner.forget_warnings()
    return f"These hooks now run, until one is changed:\n\n{_listed(hooks)}" if hooks else ""


async def _hooks(conversation: Conversation, argument: str) -> Result:
    if (wish := argument.lower()) not in ("", "allow", "deny"):
        raise UserError(f"Usage: /hooks {_USAGE}")
    runner = await _reloaded(conversation)
    if not runner or not (runner.hooks or runner.problems):
        return Say("There are no hooks. They go under `hooks` in `.claude/settings.json` or in config.yaml.")
    if wish:
        if not any(hook.source == "user" for hook in runner.hooks):
            raise UserError("`~/.claude/settings.json` has no hooks. A project's hooks follow /trust.")
        await asyncio.to_thread(runner.consent.answer, "user", runner.hooks, yes=wish == "allow")
    parts = []
    for file in dict.fromkeys(hook.file for hook in runner.hooks):
        for is_on in (True, False):
            of_file = [hook for hook in runner.hooks if hook.file == file]
            if hooks := [hook for hook in of_file if await asyncio.to_thread(runner.consent.allows, hook) == is_on]:
                state = "These hooks run" if is_on else _NOT_RUNNING[hooks[0].source]
                parts.append(f"**{state}**\n\n{_listed(hooks, heading=str(file))}")
    if runner.problems:
        parts.append(f"**Cannot run**\n\n{fenced(revealed(chr(10).join(runner.problems)))}")
    return Say("\n\n".join(parts))


async def _reloaded(conversation: Conversation) -> "HookRunner | None":
    """With the files as they are now, since that is what the user is about to read or say yes to."""
    from agent.hooks.extension import Hooks

    has_files = await asyncio.to_thread(settings_files, conversation)
    for place, extension in enumerate(conversation.extensions):
        if isinstance(extension, NoHooks):
            if not has_files:
                return None
            conversation.extensions[place] = Hooks(conversation)
    runner = conversation.extension(Hooks).runner
    await runner.load()
    return runner


def _listed(hooks: list["Hook"], heading: str = "") -> str:
    lines = [heading] if heading else []
    for hook in hooks:
        when = " ".join(filter(None, [hook.event, hook.matcher, hook.condition and f"if {hook.condition}"]))
        lines += [f"{when} ({hook.timeout:g} s at most)", f"  {hook.command}"]
    return fenced(revealed("\n".join(lines)))


COMMANDS = (Command("hooks", "List the hooks; allow or deny those of ~/.claude", _hooks, _USAGE, operator_only=True),)
