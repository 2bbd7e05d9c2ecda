"""`/sandbox`: what confines commands here, and fetching bubblewrap."""

import sys

from agent.commands.base import Command, Result, Say
from agent.conversation import Conversation
from agent.errors import UserError
from agent.events import Notice

_USAGE = "[fetch]"
_PROMISE = (
    "A confined command writes only the project, its own temporary folder and its own caches. It cannot read your "
    "credentials, and asks before it reaches a new host or a service on this machine."
)


async def _sandbox(conversation: Conversation, argument: str) -> Result:
    if argument.lower() not in ("", "fetch"):
        raise UserError(f"Usage: /sandbox {_USAGE}")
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


COMMANDS = (
    Command("sandbox", "Say what confines commands, or fetch bubblewrap", _sandbox, _USAGE, operator_only=True),
)
