"""Noticing that a local server drops the start of a conversation without saying so."""

from collections.abc import Sequence

from agent.llm.base import Request
from agent.messages import IMAGE_TOKENS, AssistantMessage, Message, Usage, tokens_in, tokens_in_prefix

SMALLEST_REAL_COUNT = 1024  # no window cuts a prompt to less


class TruncationWatch:
    def __init__(self) -> None:
        self._messages: Sequence[Message] = ()  # of the last request
        self._sent = self._counted = 0  # its tokens, by our estimate and by the server's count

    def was_cut(self, request: Request, usage: Usage) -> bool:
        """The server counted far less than was sent, or its count stalled while the history grew."""
        if usage.estimated or usage.input_tokens < SMALLEST_REAL_COUNT:
            return False
        messages, known = tuple(request.messages), len(self._messages)
        if known and messages[:known] == self._messages:
            sent = self._sent + sum(map(_text_tokens, messages[known:]))
            stalled = sent > self._sent + 200 and usage.input_tokens <= self._counted
        else:
            sent, stalled = tokens_in_prefix(request.prefix) + sum(map(_text_tokens, messages)), False
        self._messages, self._sent, self._counted = messages, sent, usage.input_tokens
        return usage.input_tokens < sent * (0.9 if stalled else 0.5)


def _text_tokens(message: Message) -> int:
    """What an image costs differs too much between models to be counted."""
    return tokens_in(message) - (0 if isinstance(message, AssistantMessage) else IMAGE_TOKENS * len(message.images))
