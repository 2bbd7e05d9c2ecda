"""`/rewind` and `/undo`: choose a message, see what restoring the files would do, then go back."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from agent.errors import UserError
from agent.messages import Message, UserMessage, typed_messages
from agent.tools.arguments import preview
from hermes_tui.screens.chat.base import Chat
from hermes_tui.screens.chat.intake import give_back
from hermes_tui.screens.chat.other_screens import PREVIEW_MESSAGES, open_screen
from hermes_tui.widgets.transcript.view import Transcript

if TYPE_CHECKING:
    from hermes_tui.screens.picker import Item

MAX_LISTED = 500


async def rewind(chat: Chat, argument: str) -> None:
    from hermes_tui.screens.picker import Item, Picker

    history = await chat.session.messages()
    spoken = _places(chat, history)

    async def search(query: str) -> list[Item]:
        numbered = reversed(list(enumerate(spoken.items(), 1)))
        return [
            Item(str(position), message.text, f"message {number} of {len(spoken)}")
            for number, (position, message) in numbered
            if query.lower() in message.text.lower()
        ][:MAX_LISTED]

    async def show(item: "Item", pane: Transcript) -> None:
        pane.load(history[int(item.key) : int(item.key) + PREVIEW_MESSAGES], preview)
        pane.scroll_home()

    if chosen := await open_screen(chat, Picker("Go back to before…", search, show)):
        await _go_back(chat, int(chosen), spoken[int(chosen)])


async def undo(chat: Chat, argument: str) -> None:
    await _go_back(chat, *_places(chat, await chat.session.messages()).popitem())


def _places(chat: Chat, history: Sequence[Message]) -> dict[int, UserMessage]:
    if chat.status.busy:
        raise UserError("The agent is working. Stop it with Esc first.")
    if not (spoken := dict(typed_messages(history))):
        raise UserError("There is no message to go back to yet.")
    return spoken


async def _go_back(chat: Chat, position: int, message: UserMessage) -> None:
    from hermes_tui.screens.confirm import RestoreScreen

    plan = await chat.session.preview_restore(position)
    dialog = RestoreScreen(plan) if plan.paths or plan.kept or plan.unsure else None
    if (restore_files := await open_screen(chat, dialog) if dialog else False) is not None:
        await chat.session.rewind(position, restore_files=restore_files, ticked=dialog.ticked if dialog else ())
        give_back(chat, message.text)
