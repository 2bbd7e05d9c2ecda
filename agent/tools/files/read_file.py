"""`read_file`: numbered lines of a text file of any size, or an image."""

import asyncio
import codecs
import io
import os
from pathlib import Path
from typing import BinaryIO

from agent.common.text import counted
from agent.errors import ToolError, UserError
from agent.messages import Json
from agent.policy.actions import ReadPath
from agent.tools.base import Tool, ToolContext, ToolResult, parameters
from agent.tools.files.text_file import MAX_EDIT_BYTES, looks_binary, open_regular
from agent.tools.images import load_image
from agent.tools.look_alikes import suggestion
from agent.tools.output import LINE_LIMIT, size_of
from agent.tools.workspace import Workspace

MAX_LINES = 2000
MAX_SCAN_BYTES = 256 * 1024 * 1024
_BLOCK = 1024 * 1024


async def _run(arguments: Json, context: ToolContext) -> ToolResult:
    path = context.workspace.resolve(arguments["path"])
    await context.permit(ReadPath(path))
    offset, limit = max(1, arguments.get("offset") or 1), min(max(1, arguments.get("limit") or 500), MAX_LINES)
    try:
        if context.workspace.resolve(arguments["path"]) != path:
            raise ToolError(f"{arguments['path']} now leads to another file. Read it again.")
        return await asyncio.to_thread(_read, path, offset, limit, context)
    except UserError as error:
        raise ToolError(str(error)) from error
    except OSError as error:
        near = await asyncio.to_thread(suggestion, path) if isinstance(error, FileNotFoundError) else ""
        raise ToolError(f"Cannot read {path}: {error.strerror}.{near}") from error


def _read(path: Path, offset: int, limit: int, context: ToolContext) -> ToolResult:
    with open_regular(path) as file:
        size = os.fstat(file.fileno()).st_size
        if image := load_image(path):
            data = {"content": "The image is attached.", "media_type": image.media_type, "file_size": size}
            return ToolResult(data, f"{image.media_type}, {counted(size, 'byte')}", images=(image,))
        raw = file.read(MAX_EDIT_BYTES + 1 if size <= MAX_EDIT_BYTES else _BLOCK)
        whole = max(size, len(raw)) <= MAX_EDIT_BYTES
        if looks_binary(raw):
            raise ToolError(
                f"{path} is a binary file (or UTF-16 text) of {counted(size, 'byte')}. Inspect it with the terminal."
            )
        source = io.BytesIO(raw) if whole else file
        source.seek(len(codecs.BOM_UTF8) if raw.startswith(codecs.BOM_UTF8) else 0)
        lines, more = _page(source, offset, limit, context.limit - 500)

    total = raw.count(b"\n") + (raw[-1:] not in b"\n") if whole else None
    if not lines and offset > 1:
        raise ToolError(
            f"offset {offset} is past the end of {path}" + (f", which has {total} lines." if whole else ".")
        )
    if whole:
        _note_as_seen(context.workspace, path, hash(raw), range(offset, offset + len(lines)), more=more)
    content = "\n".join(lines)
    data = {"content": content, "total_lines": total, "file_size": size, "truncated": more}
    hints = [f"Continue with offset={offset + len(lines)}."] if more else []
    if "\ufffd" in content and "\ufffd".encode() not in raw:
        hints.append("The file is not UTF-8: \ufffd stands for other bytes.")
    if hints:
        data["hint"] = " ".join(hints)
    span = f"lines {offset:,}–{offset + len(lines) - 1:,}" + (f" of {total:,}" if whole else "")
    return ToolResult(data, span if more or offset > 1 else counted(len(lines), "line"))


def _note_as_seen(workspace: Workspace, path: Path, version: int, lines: range, *, more: bool) -> None:
    """A file counts as read once its pages have been read in order."""
    if workspace.seen.get(path) != version:
        workspace.seen[path], workspace.seen_up_to[path] = version, 0
    if path in workspace.seen_up_to and lines.start <= workspace.seen_up_to[path] + 1:
        workspace.seen_up_to[path] = max(workspace.seen_up_to[path], lines.stop - 1)
        if not more:
            del workspace.seen_up_to[path]


def _page(file: BinaryIO, offset: int, limit: int, room: int) -> tuple[list[str], bool]:
    """As many of the wanted lines as fit into `room` bytes, and whether more follow."""
    if not _skip_lines(file, offset - 1):
        raise ToolError(
            f"Line {offset} lies beyond the first {MAX_SCAN_BYTES >> 20} MB. Use the terminal to get there."
        )
    lines: list[str] = []
    while raw := file.readline(4 * LINE_LIMIT + 4):
        text = raw.decode(errors="replace").removesuffix("\n").removesuffix("\r")
        cut = len(text) > LINE_LIMIT
        line = f"{offset + len(lines)}|{text[:LINE_LIMIT]}{' [… line cut]' if cut else ''}"
        room -= size_of(line)
        if (room < 0 and lines) or len(lines) == limit:
            return lines, True
        lines.append(line)
        if cut and not raw.endswith(b"\n") and not _skip_lines(file, 1):
            return lines, True
    return lines, False


def _skip_lines(file: BinaryIO, count: int) -> bool:
    """False when that would mean reading too far."""
    while count and (block := file.read(_BLOCK)):
        if (found := block.count(b"\n")) >= count:
            file.seek(-len(block.split(b"\n", count)[-1]), os.SEEK_CUR)
            break
        if file.tell() > MAX_SCAN_BYTES:
            return False
        count -= found
    return True


READ_FILE = Tool(
    "read_file",
    "Read a text file as numbered lines (N|text), or look at an image.",
    parameters(
        "path",
        path={"type": "string", "description": "Relative to the working folder"},
        offset={"type": "integer", "description": "First line, from 1"},
        limit={"type": "integer", "description": "Lines, default 500"},
    ),
    _run,
    kind="read",
    parallel=True,
)
