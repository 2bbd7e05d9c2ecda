"""The agent loop: stream a reply, run its tools, repeat. It knows nothing of storage, providers or screens."""

from typing import Protocol

from agent.common.text import well_formed
from agent.events import (
    Emit,
    Event,
    Notice,
    ReasoningDelta,
    ReplyCompleted,
    RequestStarted,
    Retrying,
    TextDelta,
    TurnCompleted,
    UsageReported,
)
from agent.llm.base import ContextOverflow, Declined, Model, ModelError, Reply, Request
from agent.messages import AssistantMessage, Message, Usage
from agent.tools.runner import ToolRunner

MAX_SHRINKS = 3
MAX_FAULTY_ROUNDS = 3


class History(Protocol):
    async def request(self) -> Request: ...

    async def append(self, message: Message) -> None: ...

    async def take_steering(self) -> bool:
        """Append what the user has said since the last step. Was there anything?"""

    async def shrink(self) -> bool:
        """Make room after an overflow. Was that possible?"""


async def run_turn(model: Model, history: History, tools: ToolRunner, emit: Emit, max_rounds: int) -> TurnCompleted:
    """Raises `ModelError` when the model fails. Cancelling it keeps the partial reply."""
    usage, output, faulty_rounds = Usage(), "", 0
    for round_number in range(max_rounds):
        await history.take_steering()
        reply = await _next_reply(model, history, emit)
        message, usage, output = reply.message, usage + reply.usage, reply.message.text
        if message.calls:
            await tools.run(message.calls, history.append)
            faulty_rounds = faulty_rounds + 1 if all(call.fault for call in message.calls) else 0
            if faulty_rounds == MAX_FAULTY_ROUNDS:
                raise ModelError(
                    f"The model wrote {faulty_rounds} broken tool calls in a row, so none was run. "
                    "Ask for a smaller step, raise model.max_tokens, or try another model."
                )
            continue
        if reply.finish == "length":
            return TurnCompleted(output, usage, "max_tokens")
        if not output.strip():
            if round_number == 0:
                raise ModelError("The model sent an empty reply. Try again, or try another model.")
            emit(Notice("The model ended its turn without a word.", "warning"))
        if not await history.take_steering():
            return TurnCompleted(output, usage)
    return TurnCompleted(output, usage, "max_rounds")


async def _next_reply(model: Model, history: History, emit: Emit) -> Reply:
    for _ in range(MAX_SHRINKS):
        try:
            return await _stream_reply(model, history, emit)
        except ContextOverflow:
            if not await history.shrink():
                raise
    return await _stream_reply(model, history, emit)


async def _stream_reply(model: Model, history: History, emit: Emit) -> Reply:
    text: list[str] = []
    reasoning: list[str] = []

    def watch(event: Event) -> None:
        if isinstance(event, TextDelta | ReasoningDelta):
            (text if isinstance(event, TextDelta) else reasoning).append(event.text)
        elif isinstance(event, Retrying):
            text.clear()
            reasoning.clear()
        emit(event)

    request = await history.request()
    emit(RequestStarted())
    try:
        reply = await model.reply(request, watch)
    except Declined:  # the provider asks that what had streamed be dropped
        emit(ReplyCompleted(AssistantMessage()))
        raise
    except BaseException:
        if text or reasoning:
            partial = AssistantMessage(well_formed("".join(text)), well_formed("".join(reasoning)), interrupted=True)
            await _keep(partial, history, emit)
        raise
    emit(UsageReported(reply.usage))  # first, so that a screen draws the last words without waiting for the disk
    await _keep(reply.message, history, emit)
    return reply


async def _keep(message: AssistantMessage, history: History, emit: Emit) -> None:
    try:
        if message.text.strip() or message.calls:  # endpoints refuse a history with an empty reply in it
            await history.append(message)
    finally:
        emit(ReplyCompleted(message))
