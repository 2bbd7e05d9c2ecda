"""Gives a chat's session its channel's posts, in whichever process holds it. Other sessions load none of this."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from agent.events import TurnCompleted, TurnEnd
from agent.extension import Extension
from agent.messages import UserMessage
from agent.rooms.keys import parse_key
from agent.tools.base import Tool

if TYPE_CHECKING:
    from agent.rooms.room import Room


class Rooms(Extension):
    room: "Room | None" = None

    async def open(self) -> None:
        if key := parse_key(self.conversation.id):
            from agent.rooms.room import Room

            self.room = Room(self.conversation, key)

    async def tools(self) -> Sequence[Tool]:
        return await self.room.tools() if self.room else ()

    async def prompt_section(self, first_message: str) -> str:
        return self.room.prompt() if self.room else ""

    async def before_turn(self, message: UserMessage) -> str:
        return await self.room.overheard(message.context) if self.room else ""

    async def after_turn(self, message: UserMessage, end: TurnEnd) -> None:
        # The bot posts its own answers, and an operator who resumes the session in a terminal speaks in private.
        is_run = self.conversation.options.source == "api_server"
        if self.room and is_run and isinstance(end, TurnCompleted) and end.output.strip():
            await self.room.post(end.output)
