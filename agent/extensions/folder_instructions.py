"""Tells the model a subfolder's instructions, and the rules for a file, when a call first touches them."""

import asyncio
import os
import re
from itertools import islice
from pathlib import Path

from agent.context.fork import running_sub_agent
from agent.context.instructions import Instructions
from agent.events import Notice
from agent.extension import Extension, Host
from agent.messages import ToolCall, ToolMessage, UserMessage

MAX_WORDS = 100  # of a command, that are tried as paths
_WORD = re.compile(r"\"([^\"\n]*)\"|'([^'\n]*)'|([^\s\"';|&<>()=:*]+)")


class FolderInstructions(Extension):
    def __init__(self, conversation: Host) -> None:
        super().__init__(conversation)
        self._shown: set[str] = set()

    async def after_tool(self, call: ToolCall, result: ToolMessage) -> None:
        arguments = call.parsed()
        named = [name for name in (arguments.get("path"), arguments.get("workdir")) if isinstance(name, str)]
        command = str(arguments.get("command", ""))
        if result.outcome != "denied" and (named or command or result.paths):
            await self._tell([*named, *result.paths], command, str(arguments.get("workdir") or ""))

    async def before_turn(self, message: UserMessage) -> str:
        if attached := re.findall(r"(?<!\S)@(\S+)", message.text):
            await self._tell(attached[:MAX_WORDS])
        return ""

    async def _tell(self, names: list[str], command: str = "", workdir: str = "") -> None:
        conversation, sub_agent = self.conversation, running_sub_agent.get()
        found = await asyncio.to_thread(self._read, names, command, workdir)
        prefix = sub_agent.fork.prefix if sub_agent else conversation.history.prefix
        messages = sub_agent.added if sub_agent else conversation.history.for_model
        for name, section in found.sections.items():
            # Asking the history itself stays right through a resume, a rewind and a compaction.
            told = (message.content for message in messages if isinstance(message, UserMessage))
            if not (prefix and section in prefix.system) and not any(section in text for text in told):
                (sub_agent or conversation).notices.add(section)
                self._show(Notice(f"Read the instructions in {name}."))
        for problem in found.problems:
            self._show(Notice(problem, "warning"))

    def _read(self, names: list[str], command: str, workdir: str) -> Instructions:
        cwd = self.conversation.cwd
        words = (os.path.join(workdir, found[found.lastindex or 0]) for found in _WORD.finditer(command))
        existing = [word for word in islice(words, MAX_WORDS) if os.path.exists(cwd / word)]
        found = Instructions(self.conversation.settings, cwd)
        for name in dict.fromkeys([*names, *existing]):
            found.read_for(Path(os.path.normpath(cwd / name)))
        return found

    def _show(self, notice: Notice) -> None:
        if notice.text not in self._shown and not self.conversation.options.scope:
            self._shown.add(notice.text)
            self.conversation.emit(notice)
