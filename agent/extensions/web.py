"""Gives a conversation `web_extract`, and `web_search` when a back end for it is set."""

from collections.abc import Sequence

from agent.errors import UserError
from agent.events import Notice
from agent.extension import Extension
from agent.tools.base import Tool
from agent.tools.web.extract import WEB_EXTRACT
from agent.tools.web.search import read_backend, web_search_tool


class WebTools(Extension):
    _tools: tuple[Tool, ...] = (WEB_EXTRACT,)

    async def open(self) -> None:
        try:
            if backend := read_backend(self.conversation.settings):
                self._tools = (web_search_tool(backend), WEB_EXTRACT)
        except UserError as error:
            self.conversation.emit(Notice(f"web_search is off. {error}", "warning"))

    async def tools(self) -> Sequence[Tool]:
        return self._tools
