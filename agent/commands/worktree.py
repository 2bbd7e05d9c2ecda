"""`/worktree`: carry on in a git worktree, list them, or remove one."""

import asyncio
from dataclasses import replace
from typing import TYPE_CHECKING

from agent.commands.base import Command, Result, Say, Switch
from agent.commands.session import carried_over, with_model_of
from agent.common.text import fenced
from agent.configuration.home import project_identity
from agent.conversation import Conversation
from agent.errors import UserError

if TYPE_CHECKING:
    from agent.worktrees.worktree import Worktree

_USAGE = "[NAME|list|remove NAME]"


async def _worktree(conversation: Conversation, argument: str) -> Result:
    from agent.worktrees.worktree import Worktree

    match argument.split():
        case ["list"]:
            return Say(await asyncio.to_thread(_listing, conversation))
        case [] if await asyncio.to_thread(Worktree.around, conversation.project):
            return Say(await asyncio.to_thread(_listing, conversation))
        case []:
            return await _enter(conversation, Worktree(conversation.project, conversation.id[-6:]))
        case [name] if name != "remove":
            return await _enter(conversation, Worktree(conversation.project, name))
        case ["remove", name, *yes] if yes in ([], ["yes"]):
            return Say(await asyncio.to_thread(_remove, Worktree(conversation.project, name), confirmed=bool(yes)))
    raise UserError(f"Usage: /worktree {_USAGE}")


async def _enter(conversation: Conversation, worktree: "Worktree") -> Switch:
    """An idle session's messages come along. One that is working stays as it is, beside a new one."""
    folder = await asyncio.to_thread(worktree.enter, conversation.cwd)
    history = [] if conversation.busy else list(conversation.history)
    options = replace(carried_over(conversation), cwd=folder)
    title = f"{conversation.title} ({worktree.name})" if history else ""
    moved = await conversation.runtime.start(
        options, history, parent_id=conversation.id if history else None, title=title
    )
    if history:
        moved.notices.add(f"[You now work in the git worktree {folder}. Uncommitted changes have stayed behind.]")
    return Switch(await with_model_of(conversation, moved))


def _listing(conversation: Conversation) -> str:
    from agent.worktrees.worktree import FOLDER, Worktree

    folders = sorted((project_identity(conversation.project) / FOLDER).glob("*/"))
    lines = [
        f"{worktree.name}: {worktree.unsaved_work() or 'nothing new'}\n  {worktree.how_to_merge}"
        for worktree in filter(None, map(Worktree.around, folders))
    ]
    return fenced("\n".join(lines)) if lines else "This project has no worktree of ours. `/worktree NAME` makes one."


def _remove(worktree: "Worktree", *, confirmed: bool) -> str:
    if not (worktree.path.is_dir() and worktree.around(worktree.path)):
        raise UserError(f"There is no worktree {worktree.name}. `/worktree list` shows them.")
    if not confirmed and (work := worktree.unsaved_work()):
        return f"It has {work}, which would be lost. If you are sure: `/worktree remove {worktree.name} yes`"
    worktree.remove(losing_work=confirmed)
    return f"Removed the worktree {worktree.name} and its branch."


COMMANDS = (
    Command("worktree", "Carry on in a git worktree of its own", _worktree, _USAGE, operator_only=True, switches=True),
)
