"""The handle that a process gives to an app which has attached from another.

Where the session has an audience, such as a chat room, the operator steps in without being mistaken for one of its
members, and nothing of the operator's reaches it but the messages sent to the model.
"""

from dataclasses import replace

from agent.commands import registry
from agent.commands.base import Command, Say, Send
from agent.conversation import Conversation
from agent.errors import UserError
from agent.events import Event, UsageReported
from agent.handle.base import Opened, ScreenAction
from agent.handle.local import LocalHandle
from agent.messages import OPERATOR
from agent.session.side_question import SideQuestions

_MARK = "[This message is from the operator of this agent, who has stepped in from a terminal.]"


class GuestHandle(LocalHandle):
    def __init__(self, conversation: Conversation) -> None:
        super().__init__(conversation)
        self._audience = conversation.options.audience
        if self._audience:
            self._source = OPERATOR
            self._front_end = replace(self._front_end, deliver=self._deliver, attaches_files=False)
            # A thread of its own, since earlier side questions are quoted to the model with each new one.
            self._side_questions = SideQuestions(
                conversation.frozen_copy,
                lambda: (conversation.model, conversation.model_for("side_question")),
                self._count_quietly,
                conversation.with_fallback,
            )

    async def submit(self, text: str) -> Say | ScreenAction | Opened | None:
        name, argument = registry.parse(text) or ("", "")
        command = registry.named(name, registry.BUILT_IN)
        # What the guest opens is its own, and must not end when this process does.
        match command:
            case Command(name="new"):
                return Opened("")
            case Command(name="resume") if argument:
                return Opened((await self.conversation.runtime.store.sessions.find(argument)).id)
        runs_a_command = text.startswith("!") or name == "terminal"
        if self._audience and (runs_a_command or (command and command.switches and not command.action)):
            what = f"/{name}" if command else "A `!` command"
            raise UserError(f"{what} does not work in a session that {self._audience} reads. /new starts your own.")
        return await super().submit(text)

    async def start_afresh(self, template: str) -> Opened:
        return Opened("", template)

    async def close(self) -> str:
        await self.cancel_aside()
        return ""

    async def _deliver(self, send: Send) -> None:
        message = replace(send.message.with_more(_MARK), source=OPERATOR, sender_name="Operator")
        (self.conversation.queue if send.after_turn else self.conversation.send)(message)

    def _count_quietly(self, event: Event) -> None:
        if isinstance(event, UsageReported):
            self.conversation.count_usage(event)
