"""Cutting a response body into JSON payloads, whether it is an event stream, JSON lines or one document."""

import codecs
from typing import Any

from agent.common import safe_json
from agent.llm.failure import Failure

MAX_EVENT_BYTES = 16_000_000
MAX_STREAM_BYTES = 256_000_000
DONE = "[DONE]"


class Frames:
    def __init__(self) -> None:
        self._decoder = codecs.getincrementaldecoder("utf-8-sig")("replace")
        self._line: list[str] = []  # the pieces of a line that has not ended
        self._data: list[str] = []  # the lines of an event whose JSON takes more than one
        self._other: list[str] = []  # lines of no event: one JSON document, or a web page
        self._event = ""
        self._held = self._received = 0
        self._found = False

    def feed(self, data: bytes) -> list[Any]:
        self._received += len(data)
        self._held += len(data)
        if self._held > MAX_EVENT_BYTES or self._received > MAX_STREAM_BYTES:
            raise Failure("the server's answer has no end", attempts=1)
        *lines, rest = self._decoder.decode(data).replace("\r\n", "\n").replace("\r", "\n").split("\n")
        if lines and self._line:
            lines[0] = "".join((*self._line, lines[0]))
            self._line.clear()
        if rest:
            self._line.append(rest)
        return [payload for line in lines if (payload := self._read(line)) is not None]

    def finish(self) -> list[Any]:
        payloads = self.feed(b"\n\n")
        if not (text := "\n".join(self._other).strip()):
            return payloads
        if isinstance(document := safe_json.parsed(text), dict | list):
            return [*payloads, document]
        if not self._found and not text.startswith("{"):
            advice = "Check the address, which usually ends in /v1."
            raise Failure(f"the answer is not a model's reply: {Failure.from_body(text)}", advice=advice, attempts=1)
        return payloads

    def _read(self, line: str) -> Any:
        if line.startswith("data:"):
            if (line := line[5:].strip()) == DONE:
                return DONE
            if (payload := self._parse(line)) is None:
                self._data.append(line)
            return payload
        if not line:
            text, self._data = "\n".join(self._data), []
            payload, self._event = self._parse(text) if text else None, ""
            return payload
        if line.startswith("event:"):
            self._event = line[6:].strip()
        elif line.startswith("error:"):  # older llama-server builds
            return {"error": safe_json.parsed(line[6:]) or line[6:]}
        elif line[0] == "{" and not self._other and (payload := self._parse(line)) is not None:
            return payload
        elif not line.startswith((":", "id:", "retry:")):
            self._other.append(line)
        return None

    def _parse(self, text: str) -> Any:
        payload = safe_json.parsed(text)
        if self._event == "error" and not safe_json.at(payload, "error"):
            payload = {"error": payload or text}
        if not isinstance(payload, dict | list):
            return None
        self._held, self._found = 0, True
        return payload
