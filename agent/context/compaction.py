"""Makes room in the model's window. The summary is one more message in the log, so the user keeps everything."""

from collections.abc import Sequence

from agent.common.text import clipped
from agent.events import Compacted, CompactionStarted, Emit, Event, Notice, Retrying, UsageReported
from agent.llm.base import ContextOverflow, Model, ModelError, Request
from agent.messages import AssistantMessage, Message, Prefix, ToolMessage, UserMessage, is_summary, tokens_in
from agent.store.history import StoredHistory

MAX_KEPT_TOKENS = 20_000
KEPT_TURNS = 2
_INSTRUCTION = (
    "Write a summary of the conversation above for yourself to carry on from, since the rest will be dropped. Keep "
    "the user's goals and standing instructions, decisions made, files and commands that matter, errors met, what is "
    "done and what is next. Use no tools; write only the summary."
)
_OPENING = "[CONTEXT SUMMARY]: earlier messages were replaced by this summary. It is background, not a new request."


def is_due(log: StoredHistory, model: Model, threshold: float) -> bool:
    if log.tokens < model.context_window * threshold:
        return False
    # When the prefix and the recent turns alone fill the window, compacting again would gain nothing.
    dropped = log.for_model[: _kept_start(log.for_model, model.context_window)]
    return any(isinstance(message, AssistantMessage) for message in dropped)


async def compact(log: StoredHistory, model: Model, emit: Emit, focus: str = "", *, overflowed: bool = False) -> bool:
    """False when there is nothing to summarise."""
    view = log.for_model
    window = min(model.context_window, log.tokens) if overflowed else model.context_window
    start = _kept_start(view, min(window, max(log.tokens, 8000)))  # else /compact in a large window may free nothing
    unseen: Sequence[Message] = ()
    if overflowed and start <= 1 and _unseen_start(view) < len(view):
        # The latest results are themselves too long, so the model gets what fits of them with the summary.
        unseen, start = view[_unseen_start(view) :], len(view)
    if all(map(is_summary, view[:start])):
        return False

    emit(CompactionStarted())
    before = log.tokens
    summary = await _summarise(log, view[:start], model, emit, focus, window, overflowed)
    text = f"{_OPENING}\n\n{summary}"
    spoken = [m for m in log if isinstance(m, UserMessage) and m.origin == "user"]
    if spoken and not any(message is spoken[-1] for message in view[start:]):
        text += f"\n\nThe user's latest message, word for word:\n\n{clipped(spoken[-1].text, window // 2)}"
    if unseen:
        text += f"\n\nYour latest calls and their results, cut to fit:\n\n{_digest(unseen, window)}"
    positions = [n for n, message in enumerate(log) if not is_summary(message)]
    keeps_from = positions[start - len(view)] if start < len(view) else len(log)
    await log.append(UserMessage(text, origin="summary", keeps_from=keeps_from))
    emit(Compacted(summary, before, log.tokens))
    return True


def _kept_start(view: Sequence[Message], window: int) -> int:
    """Where the messages that stay whole begin: never at a tool result, which needs its call."""
    room, turns, start = min(window // 4, MAX_KEPT_TOKENS), 0, len(view)
    for index in range(len(view) - 1, 0, -1):
        room -= tokens_in(message := view[index])
        unanswered = index == len(view) - 1 and isinstance(message, UserMessage)
        if room < 0 and not unanswered:
            break
        if isinstance(message, UserMessage):
            start, turns = index, turns + 1
            if turns == KEPT_TURNS:
                break
        elif isinstance(message, AssistantMessage) and not turns and message.calls:
            start = index
    return min(start, _unseen_start(view))


def _unseen_start(view: Sequence[Message]) -> int:
    """The place of the last reply, if the model has yet to read the results of its calls."""
    for index in reversed(range(len(view))):
        if isinstance(message := view[index], AssistantMessage):
            return index if message.calls else len(view)
    return len(view)


async def _summarise(
    log: StoredHistory, messages: Sequence[Message], model: Model, emit: Emit, focus: str, window: int, overflowed: bool
) -> str:
    instruction = UserMessage(_INSTRUCTION + (f"\n\nDwell on: {focus}" if focus else ""))
    brief = f"{instruction.text}\n\nBegin with the user's standing instructions, and stay under 400 words."
    requests = [
        Request(Prefix("You summarise conversations."), [UserMessage(brief, context=_digest(messages, size))])
        for size in (window * 2, window, window // 3)
    ]
    if log.prefix and not overflowed and log.tokens < window * 0.9:
        # The same prefix as the main turn's, so that the provider's cache serves it.
        requests.insert(0, Request(log.prefix, [*messages, instruction], log.session.id, discourage_tools=True))

    def forward(event: Event) -> None:
        if isinstance(event, Retrying | Notice):
            emit(event)

    problem = "the model wrote no summary"
    for request in requests:
        try:
            reply = await model.reply(request, forward)
        except ContextOverflow as overflow:
            problem = str(overflow)
            continue
        emit(UsageReported(reply.usage, "compaction"))
        if reply.finish != "stop":
            problem = "the summary was cut off before its end"
        elif reply.message.text.strip() and not reply.message.calls:
            return reply.message.text.strip()
    raise ModelError(f"Could not compact the conversation: {problem}. Nothing was lost; /new starts afresh.")


def _digest(messages: Sequence[Message], characters: int) -> str:
    """The conversation as plain text, with the longest messages cut first."""
    entries = []
    for message in messages:
        match message:
            case UserMessage():
                entries.append(f"User: {message.text}")
            case AssistantMessage():
                calls = "".join(f"\n[called {call.name} {call.arguments}]" for call in message.calls)
                entries.append(f"Assistant: {message.text}{calls}")
            case ToolMessage():
                entries.append(f"Result of {message.name} ({message.outcome}): {message.text}")
    share = characters
    while share > 200 and sum(min(len(entry), share) for entry in entries) > characters:
        share = share * 3 // 4
    return clipped("\n\n".join(clipped(entry, share) for entry in entries), characters)
