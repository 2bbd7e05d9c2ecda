"""The one limit on what a tool hands to the model. The rest goes to a file that `read_file` can page through."""

import asyncio
import contextlib
import json
import os
import time
from pathlib import Path
from typing import TYPE_CHECKING

from agent.common.text import well_formed
from agent.messages import Json

if TYPE_CHECKING:
    from agent.tools.workspace import Workspace

OUTPUT_LIMIT = 30_000  # bytes of JSON
SMALLEST_LIMIT = 1_500
LINE_LIMIT = 2_000  # characters of one line in `read_file`
SPILL_FILE_LIMIT = 8_000_000  # characters
SPILL_TOTAL_LIMIT = 256 * 1024 * 1024
SPILL_SECONDS = 7 * 24 * 3600


def to_text(data: object, indent: int | None = None) -> str:
    return well_formed(json.dumps(data, ensure_ascii=False, indent=indent, default=str))


def size_of(data: object) -> int:
    """How much of the limit a value takes."""
    return len(to_text(data).encode())


def clip(text: str, limit: int = OUTPUT_LIMIT) -> str:
    """About `limit` characters of the head and the tail, cut at line ends where there are some."""
    if len(text) <= limit:
        return text
    head, tail = text[: limit // 2], text[len(text) - limit // 2 :]
    head = head[: head.rfind("\n", -200) + 1 or None]
    tail = tail[tail.find("\n", 0, 200) + 1 :]
    return f"{head}\n[… {len(text) - len(head) - len(tail):,} characters left out …]\n{tail}"


def result_limit(free_tokens: int, calls: int) -> int:
    """Bytes for each result of one reply. At three bytes a token or more, together they take half the room at most."""
    return max(SMALLEST_LIMIT, min(OUTPUT_LIMIT, free_tokens * 3 // 2 // max(calls, 1)))


async def fit(data: Json, workspace: "Workspace", limit: int = OUTPUT_LIMIT) -> str:
    """`data` as JSON text within the limit."""
    text = to_text(data)
    if len(text) <= limit and len(text.encode()) <= limit:
        return text
    return await asyncio.to_thread(_shorten, data, workspace.spill, limit)


def _shorten(data: Json, folder: Path, limit: int) -> str:
    field = max(data, key=lambda name: size_of(data[name]))
    rest = {name: value for name, value in data.items() if name != field}
    value = data[field]
    if size_of({**rest, field: ""}) > limit // 2:
        field, value = "preview", data
        rest = dict([item for item in data.items() if size_of(item) < 200][: limit // SMALLEST_LIMIT])
    whole = well_formed(value) if isinstance(value, str) else to_text(value, indent=1)
    try:
        note = {"full_output_path": str(_spill(whole, folder)), "hint": "Page through that file with read_file."}
    except OSError as error:
        note = {"hint": f"The full output could not be saved: {error.strerror}."}
    room = min(len(whole), limit)
    while (size := size_of(result := {**rest, field: clip(whole, room), "truncated": True, **note})) > limit and room:
        room = room * limit // size * 49 // 50
    return to_text(result)


def _spill(text: str, folder: Path) -> Path:
    _sweep(folder.parent)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    path = folder / f"{os.urandom(4).hex()}.txt"
    # Long lines are folded, or `read_file` could never show their ends.
    lines = clip(text, SPILL_FILE_LIMIT).split("\n")
    folded = (line[start : start + LINE_LIMIT] for line in lines for start in range(0, len(line) or 1, LINE_LIMIT))
    try:
        path.write_text("\n".join(folded), encoding="utf-8")
    except OSError:
        path.unlink(missing_ok=True)
        raise
    return path


def _sweep(root: Path) -> None:
    """Keep the newest files, within the limits of age and total size."""
    oldest = time.time() - SPILL_SECONDS
    with contextlib.suppress(FileNotFoundError):  # another process is sweeping
        total = 0
        for status, path in sorted(((path.stat(), path) for path in root.glob("*/*")), key=lambda f: -f[0].st_mtime):
            total += status.st_size
            if status.st_mtime < oldest or total > SPILL_TOTAL_LIMIT:
                path.unlink()
                if not any(path.parent.iterdir()):
                    path.parent.rmdir()
