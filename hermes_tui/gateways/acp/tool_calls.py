"""Tool calls as an editor shows them. Each update goes by the call's id, so the order in which they end is free."""

import os
from collections.abc import Sequence
from typing import Any

from acp import schema

from agent.common.text import clipped, fenced, printable, revealed, well_formed
from agent.conversation import Conversation
from agent.events import ApprovalRequested, Choice, FileChange, ToolCompleted, ToolOutput, ToolStarted
from agent.extension import Extension
from agent.extensions.mcp import McpTools
from agent.tools.base import Kind, Tool

LIVE_CHARACTERS = 4000
RESULT_CHARACTERS = 20_000
_OPTIONS: dict[Choice, tuple[str, schema.PermissionOptionKind]] = {
    "once": ("Allow once", "allow_once"),
    "session": ("Allow for this session", "allow_always"),
    "always": ("Always allow in this project", "allow_always"),
    "deny": ("Deny", "reject_once"),
}


class ToolCalls:
    def __init__(self, conversation: Conversation) -> None:
        self._conversation = conversation
        self._running: dict[str, schema.ToolCallStart] = {}
        self._output: dict[str, str] = {}
        self._kinds: dict[str, Kind] = {}

    async def learn_kinds(self) -> None:
        """For a replay: the toolbox is filled only as a turn begins. MCP tools have no kind to wait for."""

        async def tools_of(extension: Extension) -> Sequence[Tool]:
            return () if isinstance(extension, McpTools) else await extension.tools()

        self._kinds = {
            tool.name: tool.kind for tools in await self._conversation.extensions.each(tools_of) for tool in tools
        }

    def started(self, event: ToolStarted) -> schema.ToolCallStart:
        tool = self._conversation.toolbox.get(event.tool)
        kind = tool.kind if tool else self._kinds.get(event.tool, "other")
        self._running[event.call_id] = start = schema.ToolCallStart(
            tool_call_id=event.call_id,
            title=printable(f"{event.tool} {event.preview}".strip()),
            kind=kind,
            status="in_progress",
            locations=self._locations(event) if kind in ("read", "edit", "search") else None,
            raw_input=event.arguments,
        )
        return start

    def output(self, event: ToolOutput) -> schema.ToolCallProgress | None:
        if event.call_id not in self._running:
            return None
        # Content replaces what was there, so only the end of a long output is sent each time.
        self._output[event.call_id] = text = (self._output.get(event.call_id, "") + event.text)[-LIVE_CHARACTERS:]
        return schema.ToolCallProgress(tool_call_id=event.call_id, content=[_text(fenced(printable(text)))])

    def completed(self, event: ToolCompleted) -> schema.ToolCallProgress:
        result = event.result
        self._running.pop(result.call_id, None)
        self._output.pop(result.call_id, None)
        # A stored call keeps its patch, but not the two texts that an editor's diff is made of.
        diff = result.diff if result.name in ("patch", "write_file") else ""  # a command shows its output
        text = printable(clipped(diff or result.display or result.text, RESULT_CHARACTERS))
        return schema.ToolCallProgress(
            tool_call_id=result.call_id,
            status="completed" if result.outcome == "ok" else "failed",
            content=_diffs(event.changes) or [_text(fenced(text, "diff" if diff else ""))],
            locations=[schema.ToolCallLocation(path=path) for path in result.paths] or None,
        )

    def to_approve(self, request: ApprovalRequested) -> schema.ToolCallUpdate:
        """Whole, since some clients show the request without looking the call up."""
        if request.build_modes:  # the plan is the message just above
            title = "Build this plan?"
            return schema.ToolCallUpdate(
                tool_call_id=request.call_id, title=title, kind="switch_mode", status="pending"
            )
        start = self._running.get(request.call_id)
        reason = f"{request.explanation}\n\n{fenced(request.command)}"
        return schema.ToolCallUpdate(
            tool_call_id=request.call_id,
            title=revealed(f"{request.tool} {request.command}"),
            kind=start.kind if start else "other",
            status="pending",
            content=_diffs(request.changes) or [_text(revealed(reason))],
            locations=start.locations if start else None,
            raw_input=start.raw_input if start else None,
        )

    def _locations(self, event: ToolStarted) -> list[schema.ToolCallLocation] | None:
        path, line = event.arguments.get("path"), event.arguments.get("offset")
        if not isinstance(path, str) or not path or "\0" in path:
            return None
        line = line if event.tool == "read_file" and type(line) is int and 0 < line < 2**32 else None
        absolute = os.path.normpath(self._conversation.cwd / os.path.expanduser(path))
        return [schema.ToolCallLocation(path=well_formed(absolute), line=line)]


def permission_options(request: ApprovalRequested) -> list[schema.PermissionOption]:
    if request.build_modes:
        building = [
            schema.PermissionOption(option_id=mode, name=f"Build it in {mode} mode", kind="allow_once")
            for mode in request.build_modes
        ]
        return [*building, schema.PermissionOption(option_id="deny", name="Keep planning", kind="reject_once")]
    rules = f": {revealed(', '.join(request.rules))}"
    return [
        schema.PermissionOption(option_id=choice, name=name + rules * (kind == "allow_always"), kind=kind)
        for choice in request.choices
        for name, kind in [_OPTIONS[choice]]
    ]


def _text(text: str) -> schema.ContentToolCallContent:
    return schema.ContentToolCallContent(content=schema.TextContentBlock(text=text))


def _diffs(changes: Sequence[FileChange]) -> list[Any]:
    return [
        schema.FileEditToolCallContent(
            path=well_formed(change.path),
            old_text=change.before and well_formed(change.before),
            new_text=well_formed(change.after or ""),
        )
        for change in changes
    ]
