"""Noticing that a local server drops the start of a conversation without saying so."""

from agent.llm.base import Request
from agent.llm.outcome import estimated_input
from agent.messages import IMAGE_TOKENS, AssistantMessage, Usage

SMALLEST_REAL_COUNT = 1024  # no window cuts a prompt to less


class TruncationWatch:
    def __init__(self) -> None:
        self._last = ("", 0, 0)  # the session, and the tokens that were sent and counted

    def was_cut(self, request: Request, usage: Usage) -> bool:
        """The server counted far less than was sent, or its count stalled while the history grew."""
        if usage.estimated or usage.input_tokens < SMALLEST_REAL_COUNT:
            return False
        images = sum(len(each.images) for each in request.messages if not isinstance(each, AssistantMessage))
        sent, counted = estimated_input(request) - images * IMAGE_TOKENS, usage.input_tokens
        (session, sent_before, counted_before), self._last = self._last, (request.cache_key, sent, counted)
        stalled = session == request.cache_key and sent > sent_before + 200 and counted <= counted_before
        return counted < sent * (0.9 if stalled else 0.5)
