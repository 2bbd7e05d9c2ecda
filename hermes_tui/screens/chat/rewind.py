"""`/rewind` and `/undo`: choose a message, see what restoring the files would do, then go back."""

from typing import TYPE_CHECKING

from agent.checkpoints.extension import Checkpoints
from agent.commands.session import spoken_messages
from agent.common.text import counted
from agent.errors import UserError
from agent.events import Notice
from agent.messages import UserMessage
from agent.tools.arguments import preview
from hermes_tui.screens.chat.intake import give_back
from hermes_tui.screens.chat.other_screens import PREVIEW_MESSAGES, open_screen

if TYPE_CHECKING:
    from hermes_tui.screens.chat.controller import Controller
    from hermes_tui.screens.picker import Item
    from hermes_tui.widgets.transcript.view import Transcript

MAX_LISTED = 500


async def rewind(chat: "Controller", argument: str) -> None:
    from hermes_tui.screens.picker import Item, Picker

    spoken, log = _places(chat), chat.conversation.history

    async def search(query: str) -> list[Item]:
        numbered = reversed(list(enumerate(spoken.items(), 1)))
        return [
            Item(str(position), message.text, f"message {number} of {len(spoken)}")
            for number, (position, message) in numbered
            if query.lower() in message.text.lower()
        ][:MAX_LISTED]

    async def show(item: "Item", pane: "Transcript") -> None:
        pane.load(log[int(item.key) : int(item.key) + PREVIEW_MESSAGES], preview)
        pane.scroll_home()

    if chosen := await open_screen(chat, Picker("Go back to before…", search, show)):
        await _go_back(chat, int(chosen), spoken[int(chosen)])


async def undo(chat: "Controller", argument: str) -> None:
    await _go_back(chat, *_places(chat).popitem())


def _places(chat: "Controller") -> dict[int, UserMessage]:
    if chat.conversation.busy:
        raise UserError("The agent is working. Stop it with Esc first.")
    if not (spoken := dict(spoken_messages(chat.conversation))):
        raise UserError("There is no message to go back to yet.")
    return spoken


async def _go_back(chat: "Controller", position: int, message: UserMessage) -> None:
    from hermes_tui.screens.restore import RestoreScreen

    conversation = chat.conversation
    checkpoints = conversation.extension(Checkpoints)
    plan = await checkpoints.plan_restore(position)
    restores = await open_screen(chat, RestoreScreen(plan)) if plan.paths or plan.kept else False
    if restores is None:
        return
    done = await conversation.exclusively(lambda: checkpoints.restore(plan)) if restores else None
    await conversation.rewind(position)
    files = f", and restored {counted(len(done.paths), 'file')}" if done else ""
    conversation.emit(Notice(f"Went back{files}. Your message is in the prompt."))
    for kept in done.kept if done else ():
        conversation.emit(Notice(f"{kept.path} stays as it is: {kept.reason}", "warning"))
    give_back(chat, message.text)
