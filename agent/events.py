"""The closed set of things that a front end can be told, and their one JSON form."""

import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Literal, assert_never

from agent.common.tasks import log_failure
from agent.errors import UserError
from agent.messages import AssistantMessage, Json, SideAnswer, ToolMessage, Usage, UserMessage
from agent.settings import Mode

Choice = Literal["once", "session", "always", "deny"]
Purpose = Literal["main", "side_question", "review", "compaction", "delegation"]


@dataclass(frozen=True)
class FileChange:
    path: str  # absolute
    before: str | None  # None: the file is new
    after: str | None  # None: the file is deleted


@dataclass(frozen=True)
class Todo:
    id: str
    content: str
    status: Literal["pending", "in_progress", "completed", "cancelled"]


@dataclass(frozen=True)
class Status:
    """The facts about a session that a screen keeps in view."""

    session_id: str
    title: str
    cwd: str
    project: str
    model: str
    reasoning_effort: str
    mode: Mode
    context_tokens: int
    context_window: int
    usage: Usage  # for all purposes together
    jobs: tuple[str, ...]  # the commands that are running in the background
    busy: bool
    stored: bool  # False until the first message is on disk
    needs_user: bool = False  # an approval or a question is waiting
    audience: str = ""  # who else reads the answers, such as "a chat room"; empty when only the operator does
    sandbox: str | None = None  # what confines commands; "" when nothing can, None until that has been tried
    job_output: tuple[str, ...] = ()  # the end of what each of `jobs` has printed

    @property
    def state(self) -> Literal["needs you", "working", "done"]:
        return "needs you" if self.needs_user else "working" if self.busy else "done"


@dataclass(frozen=True)
class TurnStarted:
    """Its message enters the history once the extensions have added their context, which can take a moment."""

    message: UserMessage


@dataclass(frozen=True)
class UserSpoke:
    """A message entered the history: the one that opens a turn, or one that steers it."""

    message: UserMessage


@dataclass(frozen=True)
class InboxChanged:
    steering: tuple[str, ...]
    queued: tuple[str, ...]


@dataclass(frozen=True)
class RequestStarted:
    pass


@dataclass(frozen=True)
class TextDelta:
    text: str


@dataclass(frozen=True)
class ReasoningDelta:
    text: str


@dataclass(frozen=True)
class CallBegun:
    """The model has begun to write a call. Its arguments, a whole file perhaps, can take long."""

    tool: str


@dataclass(frozen=True)
class Retrying:
    """The request failed and is sent again after `delay` seconds. What it had streamed is void."""

    attempt: int
    attempts: int
    delay: float
    reason: str


@dataclass(frozen=True)
class ReplyCompleted:
    message: AssistantMessage


@dataclass(frozen=True)
class ToolStarted:
    call_id: str
    tool: str
    preview: str
    arguments: Json
    parent_id: str | None = None  # the `delegate_task` call that it runs under


@dataclass(frozen=True)
class ToolOutput:
    call_id: str
    text: str


@dataclass(frozen=True)
class ToolCompleted:
    result: ToolMessage
    changes: tuple[FileChange, ...] = ()
    parent_id: str | None = None


@dataclass(frozen=True)
class SubAgentEnded:
    """Its `delegate_task` call goes on until the others have ended too."""

    call_id: str
    index: int  # among the call's tasks
    state: Literal["ok", "failed"]


@dataclass(frozen=True)
class HookRan:
    """One of the user's hooks has started or ended."""

    hook_id: str
    moment: str  # the event's name in its settings, such as `PreToolUse`
    command: str
    call_id: str = ""  # of the call that it is about
    in_background: bool = False
    state: Literal["running", "ok", "failed", "denied", "interrupted"] = "running"
    output: str = ""
    duration: float = 0.0


@dataclass(frozen=True)
class ApprovalRequested:
    request_id: str
    call_id: str
    tool: str
    description: str  # what is asked for, and why it needs a yes
    command: str  # the exact command, code, path or address
    diff: str = ""
    changes: tuple[FileChange, ...] = ()
    rules: tuple[str, ...] = ()  # what "always" would allow; empty when it cannot be remembered
    asker: str = ""  # such as "Sub-agent reviewer"; empty for the main agent
    warning: str = ""  # what it destroys, as a sentence
    destructive: tuple[str, ...] = ()  # the parts of `command` that do so
    build_modes: tuple[Mode, ...] = ()  # only when `command` is a plan: the modes to build it in, the usual one first

    @property
    def explanation(self) -> str:
        """All that is said about it, for a front end that shows one text."""
        return " ".join(filter(None, (self.asker and f"{self.asker} asks.", self.warning, self.description)))

    @property
    def is_about_network(self) -> bool:
        """Whether `command` is a host, or a port of this machine, that a confined command wants to reach."""
        return self.rules == (f"network: {self.command}",)

    @property
    def choices(self) -> tuple[Choice, ...]:
        if self.is_about_network:  # one command makes many connections, so there is no "once"
            return ("always", "session", "deny") if self.plain_yes == "always" else ("session", "always", "deny")
        return ("once", "session", "always", "deny") if self.rules else ("once", "deny")

    @property
    def plain_yes(self) -> Choice:
        """What a yes alone means. A project needs the same hosts each day, but a local port changes hands."""
        if not self.is_about_network:
            return "once"
        return "session" if self.command.startswith("localhost:") else "always"


@dataclass(frozen=True)
class Remarks:
    """What may come with the answer to an approval."""

    reason: str = ""  # with "deny": why, or what to do instead
    rules: tuple[str, ...] = ()  # with "session" or "always": the rules, as the user edited them
    mode: Mode | None = None  # with a yes to a plan: one of its `build_modes`
    plan: str = ""  # and the plan, as the user edited it


NO_REMARKS = Remarks()


@dataclass(frozen=True)
class ApprovalAnswered:
    request_id: str
    choice: Choice
    by_user: bool = field(default=False, compare=False)  # and not by a change of mode, an interruption or the clock


@dataclass(frozen=True)
class QuestionAsked:
    request_id: str
    question: str
    choices: tuple[str, ...]

    def meant(self, typed: str) -> str:
        """The choice that has the typed number, or else the typed words."""
        numbered = {str(number): choice for number, choice in enumerate(self.choices, 1)}
        return numbered.get(typed.strip(), typed)


@dataclass(frozen=True)
class QuestionAnswered:
    request_id: str
    answer: str | None


@dataclass(frozen=True)
class TodosChanged:
    todos: tuple[Todo, ...]


@dataclass(frozen=True)
class UsageReported:
    usage: Usage
    purpose: Purpose = "main"


@dataclass(frozen=True)
class CompactionStarted:
    pass


@dataclass(frozen=True)
class Compacted:
    summary: str
    tokens_before: int
    tokens_after: int


@dataclass(frozen=True)
class Learned:
    """The one line that tells what a review changed."""

    summary: str


@dataclass(frozen=True)
class Notice:
    text: str
    level: Literal["info", "warning", "error"] = "info"


@dataclass(frozen=True)
class SessionChanged:
    """The title, model, mode or context window changed: read them from the conversation."""


@dataclass(frozen=True)
class StatusChanged:
    status: Status


@dataclass(frozen=True)
class JobEnded:
    job_id: str
    command: str
    exit_code: int
    stopped: bool = False  # by the user or the model


@dataclass(frozen=True)
class SideQuestionAsked:
    question: str
    waits_its_turn: bool  # the server has one slot, and the main turn is using it


@dataclass(frozen=True)
class SideAnswerDelta:
    text: str


@dataclass(frozen=True)
class SideQuestionEnded:
    """With neither an answer nor an error, it was cancelled."""

    answer: SideAnswer | None = None
    error: str = ""


@dataclass(frozen=True)
class Rewound:
    """The history now ends before the message that was at `position`."""

    position: int


@dataclass(frozen=True)
class TurnCompleted:
    output: str
    usage: Usage
    reason: Literal["answered", "max_rounds", "max_tokens"] = "answered"

    @property
    def limit_reached(self) -> str:
        """What to tell the user when a limit, not the model, ended the turn."""
        return {
            "max_rounds": "Stopped at the limit on rounds (agent.max_turns). Send a message to carry on.",
            "max_tokens": "The reply was cut off at the model's output limit. Send a message to carry on.",
        }.get(self.reason, "")


@dataclass(frozen=True)
class TurnFailed:
    error: str


@dataclass(frozen=True)
class TurnCancelled:
    pass


TurnEnd = TurnCompleted | TurnFailed | TurnCancelled
# In groups, so that a `match` over all events can pass over a whole group by its name.
TurnEvent = TurnStarted | UserSpoke | InboxChanged | TurnEnd
ReplyEvent = RequestStarted | TextDelta | ReasoningDelta | CallBegun | Retrying | ReplyCompleted
ToolEvent = ToolStarted | ToolOutput | ToolCompleted | SubAgentEnded | HookRan | TodosChanged
AskEvent = ApprovalRequested | ApprovalAnswered | QuestionAsked | QuestionAnswered
SideEvent = SideQuestionAsked | SideAnswerDelta | SideQuestionEnded
NewsEvent = CompactionStarted | Compacted | Learned | Notice | JobEnded
StateEvent = UsageReported | SessionChanged | StatusChanged | Rewound
Event = TurnEvent | ReplyEvent | ToolEvent | AskEvent | SideEvent | NewsEvent | StateEvent
Emit = Callable[[Event], None]


def warn_of_failure(emit: Emit) -> Callable[[BaseException], None]:
    """For background tasks: an expected failure becomes a warning, and any other goes to the log."""
    return lambda error: emit(Notice(str(error), "warning")) if isinstance(error, UserError) else log_failure(error)


def to_json(event: Event, run_id: str) -> Json | None:
    """The form that `-p --json` and the runs API send; None for events that only serve a live screen."""
    if (named := _name_and_fields(event)) is None:
        return None
    return {"event": named[0], "run_id": run_id, "timestamp": time.time(), **named[1]}


def usage_json(usage: Usage) -> Json:
    counts = {"input_tokens": usage.input_tokens, "output_tokens": usage.output_tokens}
    cached = {} if usage.cached_tokens is None else {"cache_read_tokens": usage.cached_tokens}
    return {**counts, "total_tokens": usage.total_tokens, **cached}


def _name_and_fields(event: Event) -> tuple[str, Json] | None:
    match event:
        case TextDelta(text):
            return "message.delta", {"delta": text}
        case ReasoningDelta(text):
            return "reasoning.delta", {"delta": text}
        case ReplyCompleted(message):
            # Despite its name, Hermes Agent's event carries the start of the reply.
            text = message.text or message.reasoning
            return ("reasoning.available", {"text": text[:500]}) if text else None
        case Retrying():
            return "request.retrying", asdict(event)
        case ToolStarted(call_id, tool, preview, _, parent_id):
            started = {"tool": tool, "preview": preview or None, "call_id": call_id}
            return "tool.started", started | ({"parent_id": parent_id} if parent_id else {})
        case ToolOutput(call_id, text):
            return "tool.output", {"call_id": call_id, "delta": text}
        case ToolCompleted(result):
            return "tool.completed", {
                "tool": result.name,
                "call_id": result.call_id,
                "duration": round(result.duration, 3),
                "error": result.outcome != "ok",
                "outcome": result.outcome,
                "preview": result.text[:500],
            }
        case HookRan():
            return "hook.started" if event.state == "running" else "hook.completed", asdict(event)
        case ApprovalRequested():
            is_destructive = bool(event.warning or event.destructive)
            cautions = {"asker": event.asker, "destructive": is_destructive, "warning": event.warning}
            return "approval.request", {
                **{name: value for name, value in cautions.items() if value},
                "request_id": event.request_id,
                "call_id": event.call_id,
                "tool": event.tool,
                "command": event.command,
                "description": event.description,
                "diff": event.diff or None,
                "pattern_key": event.rules[0] if event.rules else event.tool,
                "pattern_keys": list(event.rules),
                "allow_permanent": bool(event.rules),
                "choices": list(event.choices),
            }
        case ApprovalAnswered(request_id, choice):
            return "approval.responded", {"request_id": request_id, "choice": choice, "resolved": 1}
        case QuestionAsked():
            return "question.request", asdict(event)
        case QuestionAnswered():
            return "question.responded", asdict(event)
        case TodosChanged():
            return "todos.updated", asdict(event)
        case UsageReported(usage, purpose):
            return "usage.updated", {"purpose": purpose, "usage": usage_json(usage)}
        case CompactionStarted():
            return "compaction.started", {}
        case Compacted(_, before, after):
            return "compaction.completed", {"tokens_before": before, "tokens_after": after}
        case Learned():
            return "learning.saved", asdict(event)
        case Notice():
            return "notice", asdict(event)
        case TurnCompleted(output, usage, reason):
            return "run.completed", {"output": output, "usage": usage_json(usage), "reason": reason}
        case TurnFailed(error):
            return "run.failed", {"error": error}
        case TurnCancelled():
            return "run.cancelled", {}
        case TurnStarted() | UserSpoke() | InboxChanged() | RequestStarted() | CallBegun() | Rewound():
            return None
        case SessionChanged() | StatusChanged() | JobEnded() | SubAgentEnded():
            return None
        case SideQuestionAsked() | SideAnswerDelta() | SideQuestionEnded():
            return None
        case _:
            assert_never(event)
