"""A reply while it streams. Each wire format's reader writes into one."""

import json

from agent.common import safe_json
from agent.events import CallBegun, Emit, ReasoningDelta, TextDelta
from agent.llm.calls import Calls
from agent.llm.failure import Failure
from agent.llm.thinking import Piece, ThinkSplitter
from agent.messages import Json

MAX_REPLY_CHARACTERS = 2_000_000


class _Text:
    def __init__(self) -> None:
        self.pieces: list[str] = []
        self._half = ""  # of a character that the next chunk may complete

    def add(self, text: str) -> str:
        if self._half or not text.isascii():
            text, self._half = self._half + text, ""
            if "\ud800" <= text[-1:] <= "\udbff":
                text, self._half = text[:-1], text[-1]
            text = safe_json.repaired(text)
        self.pieces.append(text)
        return text

    def __str__(self) -> str:
        return "".join(self.pieces) + safe_json.repaired(self._half)


class PartialReply:
    def __init__(self, emit: Emit) -> None:
        self.text = _Text()
        self.reasoning = _Text()
        self.calls = Calls()
        self.replay: Json = {}
        self.usage: Json = {}
        self.finish_reason = ""
        self.seems_whole = False  # the stream gave a sign of its end, though perhaps no reason
        self.size = 0
        self._emit = emit
        self._tool = ""  # that of the call being written
        self._splitter = ThinkSplitter()

    def add_text(self, text: str) -> None:
        if text:
            self.grow(len(text))
            self._show(self._splitter.feed(text))

    def add_reasoning(self, text: str) -> None:
        if text:
            self.grow(len(text))
            self._splitter.expect_no_tags()
            self._show([("reasoning", text)])

    def add_call(self, index: object, call_id: object, name: object, arguments: object, extra: Json) -> None:
        if not isinstance(arguments, str):
            arguments = "" if arguments is None else json.dumps(safe_json.storable(arguments), ensure_ascii=False)
        self.grow(len(arguments) + len(safe_json.string(name)))
        self.calls.add(safe_json.count(index), safe_json.label(call_id), safe_json.string(name), arguments, extra)
        if (tool := safe_json.repaired(safe_json.string(name))) not in ("", self._tool):
            self._tool = tool
            self._emit(CallBegun(tool))

    def grow(self, characters: int) -> None:
        self.size += characters
        if self.size > MAX_REPLY_CHARACTERS:
            advice = "The model may be repeating itself: ask again, or set max_tokens."
            raise Failure(f"the reply passed {MAX_REPLY_CHARACTERS:,} characters", advice=advice, attempts=1)

    def flush(self) -> None:
        self._show(self._splitter.flush())

    def _show(self, pieces: list[Piece]) -> None:
        for kind, text in pieces:
            if kind == "text":
                if text := self.text.add(text):
                    self._emit(TextDelta(text))
            elif kind == "reasoning":
                if text := self.reasoning.add(text):
                    self._emit(ReasoningDelta(text))
            else:
                retracted, self.text = str(self.text), _Text()
                self._show([("reasoning", retracted)])
