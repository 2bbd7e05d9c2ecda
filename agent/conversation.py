"""One live conversation, which a front end holds: it takes messages, runs turns in order and tells subscribers."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, TypeVar

from agent.common.text import well_formed
from agent.configuration.endpoints import Endpoint
from agent.context.fork import Fork
from agent.context.system_prompt import base_prompt
from agent.errors import UserError
from agent.events import (
    Event,
    Notice,
    Purpose,
    Rewound,
    SessionChanged,
    TurnCancelled,
    TurnEnd,
    TurnStarted,
    UsageReported,
    UserSpoke,
)
from agent.extension import Extension
from agent.extensions.window import WindowWatch
from agent.features import FEATURES, call_each
from agent.llm.base import Model
from agent.messages import Prefix, ToolCall, Usage, UserMessage
from agent.options import Options
from agent.policy.actions import Action
from agent.policy.rules import Policy
from agent.session.approvals import Approvals, Questions
from agent.session.broadcast import Broadcast, Subscription
from agent.session.inbox import Inbox, Waiting
from agent.session.side_question import SideQuestions
from agent.session.turn import Turn
from agent.settings import Mode
from agent.store.history import StoredHistory
from agent.store.sessions import Session
from agent.tools.builtin import FILE_AND_SHELL_TOOLS
from agent.tools.clarify import CLARIFY
from agent.tools.todo import todo_tool
from agent.tools.toolbox import Toolbox
from agent.tools.workspace import Workspace

if TYPE_CHECKING:
    from agent.runtime import Runtime

Result = TypeVar("Result")
Feature = TypeVar("Feature", bound=Extension)
MAX_MESSAGE_CHARACTERS = 10_000_000


class Conversation:
    """Get one from `Runtime.start` or `Runtime.resume`."""

    def __init__(self, runtime: "Runtime", session: Session, options: Options, model: Model, lock: BinaryIO) -> None:
        self.runtime = runtime
        self.settings = runtime.settings
        self.options = options
        self.id = session.id
        self.cwd: Path = options.cwd
        self.model = model
        self.mode: Mode = options.mode or self.settings.mode
        self.history = StoredHistory(runtime.store.sessions, session)
        self.usage: dict[Purpose, Usage] = {}
        home = self.settings.home.for_scope(options.scope)
        self.workspace = Workspace(self.cwd, replace(self.settings, home=home))
        self.project: Path = self.workspace.project
        self.toolbox = Toolbox([*FILE_AND_SHELL_TOOLS, todo_tool(lambda: self.history), CLARIFY], options.tools)
        self.inbox = Inbox(self.emit)
        policy = Policy(home, self.project, self.settings.config.items("command_allowlist"))
        self.approvals = Approvals(policy, options, lambda: self.mode, self.emit)
        self.questions = Questions(options, self.emit)
        self.side_questions = SideQuestions(
            self.frozen_copy, lambda: (self.model, self.model_for("side_question")), self.emit
        )
        self.resumed = False
        self.closed = False
        self._lock = lock
        self._broadcast = Broadcast()
        self._extensions: list[Extension] = []
        self._turn: Turn | None = None
        self._work: asyncio.Task[Any] | None = None  # what Esc cancels
        self._working = asyncio.Lock()
        self._background: set[asyncio.Task[None]] = set()

    @property
    def title(self) -> str:
        return self.history.session.title

    @property
    def busy(self) -> bool:
        return self._work is not None or bool(self.inbox)

    @property
    def has_background_work(self) -> bool:
        working = self.busy or self._working.locked() or self.side_questions.busy
        return working or any(extension.working for extension in self._extensions)

    def subscribe(self) -> Subscription:
        return self._broadcast.subscribe()

    def emit(self, event: Event) -> None:
        if isinstance(event, UsageReported):
            self.usage[event.purpose] = self.usage.get(event.purpose, Usage()) + event.usage
            if event.purpose == "main":
                self.history.counted(event.usage.input_tokens)
            self._spawn(self.runtime.store.sessions.add_usage(self.id, {event.purpose: event.usage}))
        self._broadcast.publish(event)

    def send(self, message: UserMessage | str) -> None:
        """Start a turn, or steer the running one at its next step."""
        self._accept(Waiting(_as_message(message)), steers=self._turn is not None)

    def queue(self, message: UserMessage | str) -> None:
        """Start a turn once those before it have ended."""
        self._accept(Waiting(_as_message(message)), steers=False)

    async def ask(self, message: UserMessage | str) -> TurnEnd:
        """Queue a turn and wait for its end. Stop it with `interrupt`, not by cancelling this call."""
        ended: asyncio.Future[TurnEnd] = asyncio.get_running_loop().create_future()
        self._accept(Waiting(_as_message(message), ended), steers=False)
        return await ended

    def interrupt(self) -> list[UserMessage]:
        """Stop the running turn. Returns the messages that were waiting, which will not be sent."""
        if self._work and not self._work.cancelling():
            self._work.cancel()
        return self.inbox.clear()

    async def exclusively(self, work: Callable[[], Coroutine[Any, Any, Result]]) -> Result:
        """Run something that changes the history between turns. `interrupt` stops it."""
        if self.busy:
            raise UserError("The agent is working. Wait for it, or interrupt it first.")
        async with self._working:
            self._work = task = asyncio.create_task(work())
            try:
                await asyncio.wait([task])
            finally:
                self._work = None
                task.cancel()
        if task.cancelled():
            raise UserError("Interrupted.")
        return task.result()

    async def note(self, message: UserMessage) -> None:
        """Add a message that starts no turn. If one is running, this waits for its end."""
        async with self._working:
            await self.history.append(message)
            self.emit(UserSpoke(message))

    async def rewind(self, position: int) -> None:
        """Go back to just before the user's message at `position` in the log."""
        await self.exclusively(lambda: self.history.rewind(position))
        self.emit(Rewound(position))

    async def frozen_copy(self) -> Fork:
        """The conversation as it stands, the running turn included."""
        turn, messages = self._turn, list(self.history.for_model)
        if turn and not turn.opened:
            messages.append(turn.message)
        output = dict(turn.runner.latest_output) if turn and turn.runner else {}
        prefix = self.history.prefix or Prefix(await base_prompt(self.settings, self.cwd))
        return Fork.of(self.toolbox.narrowed(prefix), messages, output, self.id, self.history.tokens)

    def model_for(self, task: str) -> Model:
        """The model under `auxiliary.<task>`, which is this conversation's own unless one is set."""
        return self.runtime.model(self.settings.auxiliary(task, self.model.endpoint))

    def set_mode(self, mode: Mode) -> None:
        self.mode = mode
        self.emit(SessionChanged())

    async def set_model(self, endpoint: Endpoint) -> None:
        """Takes effect with the next turn."""
        self.model = self.runtime.model(endpoint)
        self.extension(WindowWatch).probe()
        await self.history.describe(model=endpoint.model)
        self.emit(SessionChanged())

    async def set_title(self, title: str) -> None:
        await self.history.describe(title=title)
        self.emit(SessionChanged())

    async def permit(self, call: ToolCall, action: Action) -> None:
        if not (await self.approvals.permit(call, action)).read_only:
            await self.each_extension(lambda extension: extension.before_change(call.id, action))

    def extension(self, kind: type[Feature]) -> Feature:
        return next(extension for extension in self._extensions if isinstance(extension, kind))

    async def each_extension(self, hook: Callable[[Extension], Awaitable[Result]]) -> list[Result]:
        return await call_each(self._extensions, hook, self.emit)

    async def refresh_tools(self) -> None:
        added = await self.each_extension(lambda extension: extension.tools())
        self.toolbox.refresh((tool for tools in added for tool in tools), self.history.prefix)

    async def open(self, *, stored: bool) -> None:
        if stored:
            await self.history.load()
            self.usage = await self.runtime.store.sessions.usage(self.id)
        self._extensions = [make(self) for make in (*FEATURES, *self.options.extensions)]
        for extension in self._extensions:
            await extension.open()
        if self.options.tools:
            await self.refresh_tools()
            self.toolbox.check_names()

    async def close(self) -> None:
        """Stop the turn, store what it left, end its children and give up the session."""
        if self.closed:
            return
        self.closed = True
        self.interrupt()
        try:
            async with self._working:
                await call_each(reversed(self._extensions), lambda extension: extension.close(), self.emit)
                await self.workspace.close()
            await asyncio.gather(*self._background)
            await self.history.flush()
        finally:
            self._lock.close()
            self._broadcast.close()
            self.runtime.conversations.discard(self)

    def _accept(self, waiting: Waiting, *, steers: bool) -> None:
        if self.closed:
            raise UserError("This conversation is closed. Resume its session to carry on.")
        self.inbox.add(waiting, steers=steers, starts_now=not (self.inbox or self._working.locked()))
        self._spawn(self._next_turn())

    async def _next_turn(self) -> None:
        async with self._working:
            if not (waiting := self.inbox.next_turn()):
                return  # it steered an earlier turn, or was withdrawn
            self._turn = turn = Turn(self, waiting.message)
            self._work = task = asyncio.create_task(turn.run())
            self.emit(TurnStarted(turn.message))
            await asyncio.wait([task])
            end = await turn.tidy(TurnCancelled() if task.cancelled() else task.result())
            self._turn = self._work = None
            self.emit(end)
            await self.each_extension(lambda extension: extension.after_turn(turn.message, end))
            waiting.end(end)

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        async def reported() -> None:
            try:
                await work
            except UserError as error:
                self.emit(Notice(str(error), "warning"))

        self._background.add(task := asyncio.create_task(reported()))
        task.add_done_callback(self._background.discard)


def _as_message(message: UserMessage | str) -> UserMessage:
    message = UserMessage(message) if isinstance(message, str) else message
    if not message.text.strip() and not message.images:
        raise UserError("The message is empty.")
    if len(message.text) > MAX_MESSAGE_CHARACTERS:
        raise UserError(f"A message holds at most {MAX_MESSAGE_CHARACTERS:,} characters. Name a file instead.")
    return replace(message, text=well_formed(message.text), context=well_formed(message.context))
