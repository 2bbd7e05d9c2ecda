"""`/permissions`, `/trust` and `/sandbox`: see and change what is allowed, and what confines commands."""

import asyncio
import sys

from agent.commands.base import Command, Result, Say
from agent.commands.hooks import trust_project_hooks
from agent.common.text import fenced, revealed
from agent.conversation import Conversation
from agent.errors import UserError
from agent.events import Notice
from agent.policy.trust import is_trusted, set_trusted

_SANDBOX_USAGE = "[fetch]"
_PROMISE = (
    "A confined command writes only the project, its own temporary folder and its own caches. It cannot read your "
    "credentials, and asks before it reaches a new host or a service on this machine."
)
_PERMISSIONS_USAGE = "[forget N|clear]"
_TRUST_USAGE = "[off|status]"


async def _sandbox(conversation: Conversation, argument: str) -> Result:
    if argument.lower() not in ("", "fetch"):
        raise UserError(f"Usage: /sandbox {_SANDBOX_USAGE}")
    sandbox = await conversation.workspace.load_sandbox()
    if argument:
        await _fetch(conversation)
        if not sandbox.busy:  # else the running jobs keep theirs, and the next session gets the new one
            await sandbox.close()
    if not await sandbox.works(again=True):
        return Say(sandbox.describe())
    unused = "" if conversation.mode in ("sandbox", "plan") else " It is not in use now: `/mode sandbox` turns it on."
    return Say(f"{sandbox.describe()}{unused}\n\n{_PROMISE}")


async def _fetch(conversation: Conversation) -> None:
    from agent.llm.local import conda, engines
    from agent.sandbox.bubblewrap import find_bubblewrap

    class Bubblewrap(engines.Package):
        name, program, package = "bubblewrap", "bwrap", "bubblewrap >=0.11"

    settings = conversation.settings
    if sys.platform != "linux":
        raise UserError("bubblewrap runs only on Linux.")
    if found := find_bubblewrap(settings):
        raise UserError(f"bubblewrap is here already, as {found}. /sandbox says whether it works.")
    conversation.emit(Notice(f"Fetching bubblewrap from {engines.channel(settings)}."))
    await conda.install(Bubblewrap(), engines.engines_folder(settings), engines.channel(settings), lambda _: None)


async def _permissions(conversation: Conversation, argument: str) -> Result:
    policy, words = conversation.approvals.policy, argument.lower().split()
    if words in (["clear"], ["forget", "all"]):
        await policy.forget()
        return Say("Forgot every rule for this project.")
    saved = await policy.saved_rules()
    rules = [*saved, *sorted(policy.session_rules.difference(saved))]
    numbered = {str(number): rule for number, rule in enumerate(rules, 1)}
    match words:
        case ["forget", number] if number in numbered:
            await policy.forget([numbered[number]])
            return Say(f"Forgot:\n\n{fenced(revealed(numbered[number]))}")
        case ["forget", _]:
            raise UserError("No rule has that number. /permissions lists them.")
        case [_, *_]:
            raise UserError(f"Usage: /permissions {_PERMISSIONS_USAGE}")
    parts = [f"Mode: **{conversation.mode}**."]
    if rules:
        lines = [f"{n}. {rule}{'' if rule in saved else '  (this session)'}" for n, rule in numbered.items()]
        parts += ["Allowed without asking:", fenced(revealed("\n".join(lines)))]
        parts.append("`/permissions forget N` takes one back, and `/permissions clear` all.")
    else:
        parts.append("No rule is remembered for this project. Answering an approval with *always* adds one.")
    if policy.allowlist:
        parts += ["From `command_allowlist` in config.yaml:", fenced(revealed("\n".join(policy.allowlist)))]
    return Say("\n\n".join(parts))


async def _trust(conversation: Conversation, argument: str) -> Result:
    home, project = conversation.settings.home, conversation.project
    wishes = {"": True, "on": True, "yes": True, "off": False, "no": False, "status": None}
    if argument.lower() not in wishes:
        raise UserError(f"Usage: /trust {_TRUST_USAGE}")
    hooks = ""
    if (wish := wishes[argument.lower()]) is not None:
        await asyncio.to_thread(set_trusted, home, project, wish)
        hooks = await trust_project_hooks(conversation, trusted=wish)
    if await asyncio.to_thread(is_trusted, home, project):
        state = "is trusted: its own files may start servers and run commands. `/trust off` takes that back."
    else:
        state = "is not trusted: its own files start and run nothing. `/trust` changes that."
    return Say(f"This project {state}\n\n{fenced(revealed(str(project)))}\n\n{hooks}".strip())


COMMANDS = (
    Command(
        "permissions",
        "List or forget what is allowed without asking",
        _permissions,
        _PERMISSIONS_USAGE,
        operator_only=True,
    ),
    Command(
        "trust", "Let this project's own files start servers and run commands", _trust, _TRUST_USAGE, operator_only=True
    ),
)
SANDBOX = Command(
    "sandbox", "Say what confines commands, or fetch bubblewrap", _sandbox, _SANDBOX_USAGE, operator_only=True
)
