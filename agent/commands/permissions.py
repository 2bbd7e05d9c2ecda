"""`/permissions` and `/trust`: see and take back what has been allowed."""

import asyncio

from agent.commands.base import Command, Result, Say
from agent.commands.hooks import trust_project_hooks
from agent.common.text import fenced, revealed
from agent.conversation import Conversation
from agent.errors import UserError
from agent.policy.trust import is_trusted, set_trusted

_PERMISSIONS_USAGE = "[forget N|clear]"
_TRUST_USAGE = "[off|status]"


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
