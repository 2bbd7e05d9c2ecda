"""Going back to an earlier message, with or without the files, and `/redo`, which takes that back."""

from typing import TYPE_CHECKING

from agent.checkpoints.extension import Checkpoints
from agent.checkpoints.preview import revert_notice
from agent.commands.base import Command, Result
from agent.common.text import counted
from agent.conversation import Conversation
from agent.errors import UserError
from agent.events import Notice
from agent.messages import UserMessage

if TYPE_CHECKING:
    from agent.checkpoints.restoring import Restore


async def go_back(conversation: Conversation, position: int, plan: "Restore | None") -> None:
    checkpoints = conversation.extension(Checkpoints)
    checkpoints.restored.pop(position, None)
    if plan:
        checkpoints.restored[position] = await conversation.exclusively(lambda: checkpoints.restore(plan))
    await conversation.rewind(position)
    _tell(conversation, "Went back", checkpoints.restored.get(position), " Your message is in the prompt.")


async def revert_file(conversation: Conversation, plan: "Restore") -> None:
    done = await conversation.exclusively(lambda: conversation.extension(Checkpoints).restore(plan))
    if done.kept:
        raise UserError(f"{done.kept[0].path} stays as it is: {done.kept[0].reason}.")
    # Stored at once, unlike a waiting notice, so that the model also knows when the session is resumed.
    await conversation.note(UserMessage(revert_notice(done.paths[0]), origin="notice"))


async def _redo(conversation: Conversation, argument: str) -> Result:
    checkpoints, position = conversation.extension(Checkpoints), len(conversation.history)
    if not conversation.history.can_redo:
        raise UserError("There is no rewind to take back. That works until you send a message or close the session.")
    await conversation.move_history(conversation.history.redo)
    redone = None
    if done := checkpoints.restored.pop(position, None):
        redone = await conversation.exclusively(lambda: checkpoints.take_back(done))
    _tell(conversation, "Took the rewind back", redone)
    return None


def _tell(conversation: Conversation, what: str, done: "Restore | None", more: str = "") -> None:
    files = f", and restored {counted(len(done.paths), 'file')}" if done else ""
    conversation.emit(Notice(f"{what}{files}.{more}"))
    for kept in done.kept if done else ():
        conversation.emit(Notice(f"{kept.path} stays as it is: {kept.reason}", "warning"))


COMMANDS = (
    Command("rewind", "Go back to an earlier message, and restore the files if you like", action="rewind"),
    Command("undo", "Go back to your last message, and restore the files if you like", action="undo"),
    Command("redo", "Take back the last rewind, with its files", _redo, operator_only=True),
)
