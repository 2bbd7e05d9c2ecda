"""One live conversation, which a front end holds: it joins the parts of a session, and tells subscribers."""

import asyncio
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, Protocol, TypeVar

from agent.common.tasks import Tasks
from agent.common.text import well_formed
from agent.configuration.endpoints import Endpoint
from agent.context.fork import Fork
from agent.context.notices import Notices
from agent.context.system_prompt import base_prompt
from agent.errors import UserError
from agent.events import (
    Emit,
    Event,
    InboxChanged,
    Purpose,
    ReasoningDelta,
    Rewound,
    SessionChanged,
    Status,
    StatusChanged,
    TextDelta,
    ToolOutput,
    TurnEnd,
    UsageReported,
    UserSpoke,
    warn_of_failure,
)
from agent.extension import Feature, Services
from agent.extensions.jobs import Jobs
from agent.extensions.secrets import HiddenSecrets
from agent.extensions.surroundings import Surroundings
from agent.extensions.window import WindowWatch
from agent.features import FEATURES
from agent.llm.base import Model
from agent.llm.fallback import WithFallback
from agent.messages import Message, Prefix, ToolCall, Usage, UserMessage
from agent.options import Options
from agent.policy.actions import Action
from agent.policy.rules import Policy
from agent.session.approvals import Approvals
from agent.session.broadcast import Broadcast, Subscription
from agent.session.extensions import Extensions, call_each
from agent.session.feed import Feed
from agent.session.hand_off import HandOff
from agent.session.inbox import Inbox, Waiting
from agent.session.questions import Questions
from agent.session.scheduler import Scheduler
from agent.session.side_question import SideQuestions
from agent.settings import Mode
from agent.store import unsent
from agent.store.history import StoredHistory
from agent.store.sessions import Session
from agent.tools.base import Tool
from agent.tools.clarify import CLARIFY
from agent.tools.runner import ToolRunner
from agent.tools.todo import todo_tool
from agent.tools.toolbox import FILE_AND_SHELL_TOOLS, Toolbox
from agent.tools.workspace import Workspace

if TYPE_CHECKING:
    from agent.tools.job import Job

Result = TypeVar("Result")
MAX_MESSAGE_CHARACTERS = 10_000_000
_CLOSED = "Cut short because the session was closed: hermes-tui or its terminal quit. It may have partly run."


class Opener(Services, Protocol):
    """The `Runtime`, as a conversation and its commands see it."""

    @property
    def conversations(self) -> set["Conversation"]: ...
    def endpoint_named(self, name: str) -> Endpoint: ...
    async def resume(self, session_id: str, options: Options) -> "Conversation": ...
    async def start(
        self,
        options: Options,
        history: Sequence[Message] = (),
        *,
        prefix: Prefix | None = None,
        parent_id: str | None = None,
        title: str = "",
    ) -> "Conversation": ...


class Conversation:
    """Get one from `Runtime.start` or `Runtime.resume`."""

    def __init__(self, runtime: Opener, session: Session, options: Options, model: Model, lock: BinaryIO) -> None:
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
        scoped = replace(self.settings, home=home)
        self.workspace = Workspace(
            self.cwd, scoped, self._watch_job, mode=lambda: self.mode, on_sandbox=self._publish_status
        )
        self.workspace.free_tokens = lambda: self.model.context_window - self.history.prefix_tokens
        self.project: Path = self.workspace.project
        self.toolbox = Toolbox([*FILE_AND_SHELL_TOOLS, todo_tool(lambda: self.history), CLARIFY], options.tools)
        self.inbox = Inbox(self.emit)
        policy = Policy(home, self.project, self.settings.config.items("command_allowlist"))
        self.extensions = Extensions(self.emit)
        self.approvals = Approvals(policy, options, lambda: self.mode, self.emit, self.extensions.before_approval)
        self.questions = Questions(options, self.emit)
        self.side_questions = SideQuestions(
            self.frozen_copy, lambda: (self.model, self.model_for("side_question")), self.emit, self.with_fallback
        )
        self.notices = Notices()  # for the model
        self.feed = Feed()  # for screens
        self.resumed = False
        self.closed = False
        self._lock = lock
        self._inbox_copy = unsent.Copy(runtime.store.database, self.id)
        self._broadcast = Broadcast()
        self._background = Tasks(warn_of_failure(self.emit))
        self.scheduler = Scheduler(self, self.feed, self._background, self._publish_status)
        self.user_commands = Tasks(warn_of_failure(self.emit))  # those typed after `!`, which run beside any turn
        self._status: Status | None = None  # as last published

    @property
    def title(self) -> str:
        return self.history.session.title

    @property
    def busy(self) -> bool:
        return self.scheduler.busy

    @property
    def has_background_work(self) -> bool:
        working = self.busy or self.scheduler.lock.locked() or self.side_questions.busy
        return working or any(extension.working for extension in self.extensions)

    @property
    def status(self) -> Status:
        return Status(
            session_id=self.id,
            title=self.title,
            cwd=str(self.cwd),
            project=str(self.project),
            model=self.model.endpoint.model,
            reasoning_effort=self.model.endpoint.reasoning_effort,
            mode=self.mode,
            context_tokens=self.history.tokens,
            context_window=self.model.context_window,
            usage=sum(self.usage.values(), Usage()),
            jobs=tuple(job.label for job in self.workspace.running_jobs),
            job_output=tuple(job.output.latest for job in self.workspace.running_jobs),
            busy=self.busy,
            stored=self.history.stored,
            needs_user=bool(self.approvals.pending) or self.questions.is_asking,
            audience=self.options.audience,
            sandbox=self.workspace.sandbox.label if self.workspace.sandbox else None,
        )

    def subscribe(self) -> Subscription:
        """The events from now on, after the start of a reply that is streaming."""
        return self._broadcast.subscribe(self.feed.partial_reply())

    def emit(self, event: Event) -> None:
        if isinstance(event, UsageReported):
            self.count_usage(event)
        elif isinstance(event, InboxChanged):
            self._background.spawn(self._inbox_copy.update("\n\n".join(self.inbox.typed_in_the_app)))
        self._broadcast.publish(event)
        self.feed.publish(event)
        if not isinstance(event, TextDelta | ReasoningDelta | ToolOutput):
            self._publish_status()

    def count_usage(self, report: UsageReported) -> None:
        self.usage[report.purpose] = self.usage.get(report.purpose, Usage()) + report.usage
        if report.purpose == "main":
            self.history.counted(report.usage.input_tokens)
        self._background.spawn(self.runtime.store.sessions.add_usage(self.id, {report.purpose: report.usage}))

    def send(self, message: UserMessage | str) -> None:
        """Start a turn, or steer the running one at its next step."""
        self.scheduler.add(Waiting(self._checked(message)), may_steer=True)

    def queue(self, message: UserMessage | str) -> None:
        """Start a turn once those before it have ended."""
        self.scheduler.add(Waiting(self._checked(message)), may_steer=False)

    async def ask(self, message: UserMessage | str) -> TurnEnd:
        """Queue a turn and wait for its end. Stop it with `interrupt`, not by cancelling this call."""
        ended: asyncio.Future[TurnEnd] = asyncio.get_running_loop().create_future()
        self.scheduler.add(Waiting(self._checked(message), ended), may_steer=False)
        return await ended

    def interrupt(self, cause: str | None = None, *, source: str = "") -> list[UserMessage]:
        """Stop the running turn. Returns the messages that were waiting, which will not be sent.

        `cause` is what the model is told of a call that is cut short, when that is not the user's doing.
        With `source`, only the waiting messages that came from there are taken back.
        """
        self.scheduler.cancel(cause)
        return self.inbox.clear(source)

    async def exclusively(self, work: Callable[[], Coroutine[Any, Any, Result]]) -> Result:
        """Run something that changes the history between turns. `interrupt` stops it."""
        return await self.scheduler.exclusively(work)

    async def note(self, message: UserMessage) -> None:
        """Add a message that starts no turn. If one is running, this waits for its end."""
        async with self.scheduler.lock:
            await self.history.append(message)
            self.emit(UserSpoke(message))

    async def rewind(self, position: int) -> None:
        """Go back to just before the user's message at `position` in the history."""
        await self.move_history(lambda: self.history.rewind(position))

    async def move_history(self, move: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """Change where the history ends, and have screens draw it anew."""
        await self.exclusively(move)
        self.feed.restart(len(self.history))
        self.emit(Rewound(len(self.history)))

    async def frozen_copy(self) -> Fork:
        """The conversation as it stands, the running turn included."""
        turn, messages = self.scheduler.turn, list(self.history.for_model)
        if turn and not turn.opened:
            messages.append(turn.message)
        output = dict(turn.runner.latest_output) if turn and turn.runner else {}
        output = {call_id: await self.extension(HiddenSecrets).hide(text) for call_id, text in output.items()}
        if not (prefix := self.history.prefix):
            base = await base_prompt(self.settings, self.cwd)
            prefix = Prefix(f"{base}\n\n{self.extension(Surroundings).for_a_sub_agent()}")
        asking = self.approvals.pending.call_id if self.approvals.pending else ""
        return Fork.of(self.toolbox.narrowed(prefix), messages, output, self.id, self.history.tokens, asking)

    def model_for(self, task: str) -> Model:
        """The model under `auxiliary.<task>`, which is this conversation's own unless one is set."""
        return self.runtime.model(self.settings.auxiliary(task, self.model.endpoint))

    def with_fallback(self, model: Model) -> Model:
        return WithFallback(model, self.settings, self.runtime.model)

    def set_mode(self, mode: Mode) -> None:
        self.mode = mode
        self.approvals.reconsider()
        for extension in self.extensions:
            extension.mode_changed()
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

    async def permit(self, call: ToolCall, action: Action, asker: str = "") -> None:
        if not (await self.approvals.permit(call, action, asker)).read_only:
            await self.extensions.each(lambda extension: extension.before_change(call.id, action), may_deny=True)

    def sub_agent_runner(
        self, tools: Sequence[Tool], emit: Emit, parent_id: str, index: int, name: str = ""
    ) -> ToolRunner:
        """A runner for a sub-agent's calls, under this conversation's approvals and hooks."""
        id_prefix = f"{parent_id}.{index}."
        permit = partial(self.permit, asker=f"Sub-agent {name or index + 1}")
        return ToolRunner(
            tools, self.workspace, emit, permit, parent_id=parent_id, id_prefix=id_prefix, hooks=self.extensions
        )

    def extension(self, kind: type[Feature]) -> Feature:
        return next(extension for extension in self.extensions if isinstance(extension, kind))

    async def refresh_tools(self) -> None:
        added = await self.extensions.each(lambda extension: extension.tools())
        self.toolbox.refresh((tool for tools in added for tool in tools), self.history.prefix)

    async def open(self, *, stored: bool) -> None:
        if stored:
            await self.history.load()
            self.usage = await self.runtime.store.sessions.usage(self.id)
        self.feed.restart(len(self.history))
        self.extensions += [make(self) for make in (*FEATURES, HandOff, *self.options.extensions)]
        for extension in self.extensions:
            await extension.open()
        if self.options.tools:
            await self.refresh_tools()
            self.toolbox.check_names()

    async def close(self) -> None:
        """Stop the turn, store what it left, end its children and give up the session."""
        if self.closed:
            return
        self.closed = True
        waiting = self.inbox.typed_in_the_app
        self.interrupt(_CLOSED)
        try:
            await self.user_commands.close()
            async with self.scheduler.lock:
                await call_each(reversed(self.extensions), lambda extension: extension.close(), self.emit)
                await self.workspace.close()
            await self._background.wait()
            await self.history.flush()
            await unsent.keep(self.runtime.store.database, self.id, waiting)
        finally:
            self._lock.close()
            self._broadcast.close()
            self.feed.close()
            self.runtime.conversations.discard(self)

    def _checked(self, message: UserMessage | str) -> UserMessage:
        message = UserMessage(message) if isinstance(message, str) else message
        if not message.text.strip() and not message.images:
            raise UserError("The message is empty.")
        if len(message.text) > MAX_MESSAGE_CHARACTERS:
            raise UserError(f"A message holds at most {MAX_MESSAGE_CHARACTERS:,} characters. Name a file instead.")
        if self.closed:
            raise UserError("This conversation is closed. Resume its session to carry on.")
        source = message.source or self.options.source
        return replace(message, text=well_formed(message.text), context=well_formed(message.context), source=source)

    def _watch_job(self, name: str, job: "Job") -> None:
        self.extension(Jobs).watch(name, job)
        job.output.follow(self._publish_status)

    def _publish_status(self) -> None:
        if (status := self.status) != self._status:
            self._status = status
            self.feed.publish(StatusChanged(status))
