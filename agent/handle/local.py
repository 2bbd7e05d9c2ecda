"""The handles on a conversation in this process: the app's own, and the one for an app that has attached to it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from agent import events
from agent.checkpoints.extension import Checkpoints
from agent.checkpoints.preview import RestorePreview
from agent.commands import registry
from agent.commands.base import Command, Say, Send, Switch
from agent.commands.model import model_choices
from agent.commands.rewind import go_back, revert_file
from agent.commands.session import start_afresh
from agent.common.tasks import Tasks
from agent.conversation import Conversation
from agent.errors import UserError
from agent.events import Event, UsageReported
from agent.handle.base import Events, Interrupted, Opened, ScreenAction, Snapshot
from agent.handle.submit import FrontEnd, submit
from agent.messages import OPERATOR, Message
from agent.session.side_question import SideQuestions
from agent.session.user_shell import record_user_command
from agent.settings import Mode
from agent.store.sessions import SessionBusy
from agent.worktrees.extension import InWorktree

if TYPE_CHECKING:
    from agent.checkpoints.restoring import Restore

_MARK = "[This message is from the operator of this agent, who has stepped in from a terminal.]"


class LocalHandle:
    """`SessionHandle` describes its methods."""

    def __init__(self, conversation: Conversation) -> None:
        self.conversation = conversation
        self._commands: list[Command] = []
        self._front_end = FrontEnd(has_screen=True)
        self._source = ""  # whose waiting messages an interruption takes back; empty: everyone's
        self._side_questions = conversation.side_questions
        self._aside = Tasks()
        self._previewed: Restore | None = None

    async def attach(self) -> tuple[Snapshot, Events]:
        return self.snapshot(), self.conversation.feed.subscribe()

    def snapshot(self) -> Snapshot:
        conversation, recent = self.conversation, self.conversation.feed.recent()
        messages = tuple(conversation.history[: conversation.feed.start])
        told, ages = tuple(event for event, _ in recent), tuple(age for _, age in recent)
        return Snapshot(conversation.status, messages, told, ages)

    async def watch(self) -> tuple[events.Status, Events]:
        return self.conversation.status, self.conversation.feed.subscribe_to_status()

    async def submit(self, text: str) -> Say | ScreenAction | Opened | None:
        async def commands(conversation: Conversation) -> Sequence[Command]:
            if not registry.named(registry.name_in(text), self._commands):
                await self.commands()  # a turn may have written a skill
            return self._commands

        try:
            result = await submit(self.conversation, text, replace(self._front_end, commands=commands))
        except SessionBusy as busy:  # `/resume` has named a live session
            return Opened(busy.session_id)
        return Opened(result.conversation.id) if isinstance(result, Switch) else result

    async def interrupt(self) -> Interrupted:
        was_working = bool(self.conversation.user_commands) or self.conversation.busy
        self.conversation.user_commands.cancel()
        unsent = self.conversation.interrupt(source=self._source)
        return Interrupted(was_working, tuple(message.text for message in unsent))

    async def take_back(self) -> tuple[str, ...]:
        return tuple(message.text for message in self.conversation.inbox.clear(self._source))

    async def record_command(self, command: str, status: int, output: str, seconds: float, *, share: bool) -> None:
        await record_user_command(self.conversation, command, status, output, seconds, share=share)

    async def answer(self, request_id: str, choice: events.Choice, remarks: events.Remarks = events.NO_REMARKS) -> bool:
        return self.conversation.approvals.answer(request_id, choice, remarks)

    async def skip_question(self, request_id: str) -> bool:
        return self.conversation.questions.answer(request_id, None)

    async def set_mode(self, mode: Mode) -> None:
        self.conversation.set_mode(mode)

    async def ask_aside(self, question: str) -> bool:
        if self._aside:
            return False
        self._aside.spawn(self._answer_aside(question))
        return True

    async def cancel_aside(self) -> None:
        await self._aside.close()

    async def commands(self) -> tuple[Command, ...]:
        offered = await registry.commands_for(self.conversation, screen=True, switching=True)
        # On a screen, a side question goes to its panel.
        self._commands = [replace(command, run=None) if command.name == "btw" else command for command in offered]
        return tuple(replace(command, run=None) for command in offered)

    async def messages(self) -> tuple[Message, ...]:
        return tuple(self.conversation.history)

    async def models(self) -> tuple[str, ...]:
        return tuple(await model_choices(self.conversation))

    async def diff(self) -> str:
        return await self.conversation.extension(Checkpoints).session_diff()

    async def preview_revert(self, path: str) -> RestorePreview:
        return self._preview(await self.conversation.extension(Checkpoints).plan_revert(path))

    async def revert(self, path: str) -> None:
        plan, self._previewed = self._previewed, None
        if not plan or (plan := plan.including([path])).paths != (path,):
            raise UserError(f"Nothing was previewed for {path}, so it stays as it is.")
        await revert_file(self.conversation, plan)

    async def preview_restore(self, position: int) -> RestorePreview:
        return self._preview(await self.conversation.extension(Checkpoints).plan_restore(position))

    async def rewind(self, position: int, *, restore_files: bool, ticked: tuple[str, ...] = ()) -> None:
        plan, self._previewed = self._previewed, None
        await go_back(self.conversation, position, plan.including(ticked) if plan and restore_files else None)

    async def start_afresh(self, template: str) -> Opened:
        return Opened((await start_afresh(self.conversation, template)).id)

    async def close(self) -> str:
        await self._aside.close()
        await self.conversation.close()
        return self.conversation.extension(InWorktree).outcome

    def _preview(self, plan: "Restore") -> RestorePreview:
        self._previewed = plan
        return RestorePreview(plan.paths, plan.kept, plan.diff, tuple(step.name for step in plan.unsure if step.shown))

    async def _answer_aside(self, question: str) -> None:
        """Answer a side question. Only screens hear of it, never a chat room or an API's client."""
        questions, publish = self._side_questions, self.conversation.feed.publish

        def forward(event: events.Event) -> None:
            publish(events.SideAnswerDelta(event.text) if isinstance(event, events.TextDelta) else event)

        end = events.SideQuestionEnded()
        waits_its_turn = self.conversation.scheduler.waits_for_model and questions.shares_one_slot
        publish(events.SideQuestionAsked(question, waits_its_turn))
        try:
            end = events.SideQuestionEnded(await questions.ask(question, forward))
        except UserError as error:
            end = events.SideQuestionEnded(error=str(error))
        finally:
            publish(end)


class GuestHandle(LocalHandle):
    """The handle that a process gives to an app which has attached from another.

    Where the session has an audience, such as a chat room, the operator steps in without being mistaken for one of its
    members, and nothing of the operator's reaches it but the messages sent to the model.
    """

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
