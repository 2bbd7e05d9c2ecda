"""Telling `<think>` reasoning from the answer while both stream as text."""

from typing import Literal

OPEN, CLOSE = "<think>", "</think>"
# "retract": all the text so far was reasoning, as the template had opened the tag for the model.
Piece = tuple[Literal["text", "reasoning", "retract"], str]


class ThinkSplitter:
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
