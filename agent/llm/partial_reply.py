"""A reply while it streams. Each wire format's reader writes into one."""

import json
from typing import Literal

from agent.common import safe_json
from agent.events import CallBegun, Emit, ReasoningDelta, TextDelta
from agent.llm.calls import Calls
from agent.llm.failure import Failure
from agent.messages import Json

MAX_REPLY_CHARACTERS = 2_000_000
OPEN, CLOSE = "<think>", "</think>"
# "retract": all the text so far was reasoning, as the template had opened the tag for the model.
Piece = tuple[Literal["text", "reasoning", "retract"], str]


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


class ThinkSplitter:
    """Tells `<think>` reasoning from the answer while both stream as text."""

    def __init__(self) -> None:
        self._state: Literal["start", "thinking", "gap", "unsure", "answer"] = "start"
        self._held = ""
        self._last = ""
        self._backticks = 0

    def feed(self, text: str) -> list[Piece]:
        if self._state == "answer":
            return [("text", text)]
        text, self._held = self._held + text, ""
        if self._state == "gap":
            if not (text := text.lstrip()):
                return []
            self._state = "answer"
            return [("text", text)]
        if self._state == "start":
            if OPEN.startswith(text.lstrip()) and len(text) < 100:
                self._held = text
                return []
            opened = text.lstrip().startswith(OPEN)
            self._state, text = ("thinking", text.lstrip()[len(OPEN) :]) if opened else ("unsure", text)
        before, closed, after = text.partition(CLOSE)
        if not closed and (start := text.rfind("<", -len(CLOSE))) >= 0 and CLOSE.startswith(text[start:]):
            before, self._held = text[:start], text[start:]
        if self._state == "thinking":
            pieces: list[Piece] = [("reasoning", before)]
        else:
            self._last = (self._last + before)[-len(OPEN) - len(before) :]
            self._backticks += before.count("`")
            if OPEN in self._last or (closed and (self._backticks % 2 or self._last.endswith((" ", '"', "'", "(")))):
                self._state = "answer"  # the answer speaks of the tag
                text, self._held = before + closed + after + self._held, ""
                return [("text", text)]
            pieces = [("retract", ""), ("reasoning", before)] if closed else [("text", before)]
        if closed:
            self._state = "gap"
            pieces += self.feed(after)
        return pieces

    def expect_no_tags(self) -> None:
        """The server sends reasoning in a field of its own."""
        if self._state == "start" and not self._held:
            self._state = "gap"

    def flush(self) -> list[Piece]:
        held, self._held = self._held, ""
        return [("reasoning" if self._state == "thinking" else "text", "" if held.strip() == OPEN else held)]
