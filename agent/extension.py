"""How a feature takes part in a conversation without the conversation knowing it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from agent.events import TurnEnd
from agent.messages import UserMessage
from agent.policy.actions import Action

if TYPE_CHECKING:
    from agent.conversation import Conversation
    from agent.tools.base import Tool


class Extension:
    """Made once for each live conversation. Forks never get one, so nothing that a fork does can reach it.

    A `UserError` from `open` stops the conversation from opening; from another hook it becomes a warning.
    """

    def __init__(self, conversation: "Conversation") -> None:
        self.conversation = conversation

    @property
    def working(self) -> bool:
        """Whether background work is under way that closing the conversation would cut short."""
        return False

    async def open(self) -> None:
        """The conversation is loaded and not yet shown. Start slow work in a task."""

    async def tools(self) -> Sequence["Tool"]:
        """Asked before each turn. The model is offered those that existed when the session began."""
        return ()

    async def prompt_section(self, first_message: str) -> str:
        """Text for the system prompt. Asked once in a session's life, just before it is first stored."""
        return ""

    async def before_turn(self, message: UserMessage) -> str:
        """A turn begins. What is returned rides on its message, as context for the model."""
        return ""

    async def before_change(self, call_id: str, action: Action) -> None:
        """A permitted tool is about to do something that may change files."""

    async def after_turn(self, message: UserMessage, end: TurnEnd) -> None:
        """The turn is over and stored. The next one waits for this, so start slow work in a task."""

    async def close(self) -> None:
        """The conversation is being left. The store and the model are still open."""
