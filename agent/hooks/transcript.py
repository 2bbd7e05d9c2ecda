"""The file that a hook finds at `transcript_path`: the conversation as JSON lines, in Claude Code's shape."""

import json
import os
import threading
from collections.abc import Sequence
from pathlib import Path

from agent.hooks.claude_tools import as_tool_uses
from agent.messages import AssistantMessage, Json, Message, ToolMessage


class Transcript:
    def __init__(self, path: Path, cwd: Path) -> None:
        self.path = path
        self._cwd = cwd
        self._written: Sequence[Message] = ()
        self._writing = threading.Lock()

    def update(self, messages: Sequence[Message]) -> None:
        """Adds what is new, unless a rewind has made the file wrong. This blocks."""
        with self._writing:
            goes_on = self.path.exists() and messages[: len(self._written)] == self._written
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            flags = os.O_WRONLY | os.O_CREAT | (os.O_APPEND if goes_on else os.O_TRUNC)
            with open(os.open(self.path, flags, 0o600), "w", encoding="ascii") as file:
                for message in messages[len(self._written) if goes_on else 0 :]:
                    role = "assistant" if isinstance(message, AssistantMessage) else "user"
                    line = {"type": role, "message": {"role": role, "content": self._content(message)}}
                    file.write(json.dumps(line, separators=(",", ":")) + "\n")
            self._written = messages

    def _content(self, message: Message) -> str | list[Json]:
        if isinstance(message, ToolMessage):
            failed = message.outcome != "ok"
            return [
                {"type": "tool_result", "tool_use_id": message.call_id, "content": message.text, "is_error": failed}
            ]
        if not isinstance(message, AssistantMessage):
            return message.text
        blocks: list[Json] = [{"type": "text", "text": message.text}] if message.text else []
        for call in message.calls:
            for use in as_tool_uses(call, self._cwd):
                blocks.append({"type": "tool_use", "id": call.id, "name": use.name, "input": use.input})
        return blocks
