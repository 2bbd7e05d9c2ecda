"""Which tools a conversation has, and which of them its model is offered."""

from collections.abc import Iterable
from dataclasses import replace

from agent.errors import UsageError
from agent.messages import Prefix
from agent.tools.base import Tool
from agent.tools.files.patch import PATCH
from agent.tools.files.read_file import READ_FILE
from agent.tools.files.search_files import SEARCH_FILES
from agent.tools.files.write_file import WRITE_FILE
from agent.tools.shell.execute_code import EXECUTE_CODE
from agent.tools.shell.process import PROCESS
from agent.tools.shell.terminal import TERMINAL

FILE_AND_SHELL_TOOLS: tuple[Tool, ...] = (TERMINAL, PROCESS, EXECUTE_CODE, READ_FILE, WRITE_FILE, PATCH, SEARCH_FILES)


class Toolbox:
    def __init__(self, built_in: Iterable[Tool], only: tuple[str, ...] | None) -> None:
        self.offered: list[Tool] = []  # those that the model knows of and that can run now
        self._built_in = tuple(built_in)
        self._only = only
        self._all = {tool.name: tool for tool in self._built_in}

    def __getitem__(self, name: str) -> Tool:
        return self._all[name]

    def get(self, name: str) -> Tool | None:
        return self._all.get(name)

    def refresh(self, added: Iterable[Tool], prefix: Prefix | None) -> None:
        """Take in the extensions' tools. A session that has begun offers only what its prefix holds."""
        self._all = {tool.name: tool for tool in (*self._built_in, *added)}
        known = self._all if prefix is None else {definition["name"] for definition in prefix.tools}
        self.offered = [tool for name, tool in self._all.items() if name in known and self._allows(name)]

    def narrowed(self, prefix: Prefix) -> Prefix:
        """A resumed session's prefix, less the tools that `--tools` leaves out this time."""
        return replace(prefix, tools=tuple(tool for tool in prefix.tools if self._allows(tool["name"])))

    def check_names(self) -> None:
        if unknown := [name for name in self._only or () if name not in self._all]:
            raise UsageError(f"No such tool: {', '.join(unknown)}. The tools are: {', '.join(self._all)}.")

    def _allows(self, name: str) -> bool:
        return self._only is None or name in self._only
