"""`@path` in a message the user typed: the file is sent with it, as text or as an image, or the folder as a list."""

import asyncio
import os
import re
from pathlib import Path

from agent.common.files import read_text
from agent.common.text import fenced, well_formed
from agent.errors import ToolError, UserError
from agent.events import Notice
from agent.extension import Host
from agent.messages import Image, UserMessage
from agent.tools.images import load_image

MAX_FILE_BYTES = 100_000
MAX_EXCERPTED_BYTES = 10_000_000
MAX_FILES = 20
MAX_LISTED = 200
_LINES = re.compile(r"(.+)[:#]L?([1-9]\d{0,8})(?:-L?(\d{1,9}))?")
_HEADING = re.compile(r"^The (?:file|folder) (.+):\n(`{3,})\n(?s:.*?)\n\2$", re.MULTILINE)
_MENTION = re.compile(r'(?<![^\s(])@(?:"([^"\n]{1,1000})"|(\S{1,1000}))')


async def with_attachments(text: str, conversation: Host) -> UserMessage:
    """A word such as `@alice`, which names no file, stays as it is."""
    if "@" not in text:
        return UserMessage(text)
    message, problems = await asyncio.to_thread(_attach, text, conversation.cwd)
    for problem in problems:
        conversation.emit(Notice(problem, "warning"))
    return message


def attached_names(message: UserMessage) -> list[str]:
    return [name for name, _ in _HEADING.findall(message.context)]


def _attach(text: str, cwd: Path) -> tuple[UserMessage, list[str]]:
    files: dict[tuple[Path, range | None], str] = {}
    for quoted, bare in dict.fromkeys(_MENTION.findall(text)):
        for name in filter(None, (quoted or bare, bare.rstrip(".,;:!?)"))):
            if found := _find(name, cwd):
                files.setdefault(found, name)
                break
    problems = [f"Only the first {MAX_FILES} files are attached."] if len(files) > MAX_FILES else []
    images: list[Image] = []
    texts = []
    for (path, lines), name in list(files.items())[:MAX_FILES]:
        try:
            if path.is_dir():
                texts.append(f"The folder {name}:\n{fenced(_listing(path))}")
            elif lines is not None:
                texts.append(f"The file {name}:\n{fenced(_excerpt(path, lines))}")
            elif image := load_image(path):
                images.append(image)
            elif path.stat().st_size > MAX_FILE_BYTES:
                raise UserError(f"It is over the limit of {MAX_FILE_BYTES:,} bytes. Attach a part, as in @{name}:1-200")
            else:
                texts.append(f"The file {name}:\n{fenced(read_text(path, MAX_FILE_BYTES))}")
        except (UserError, ToolError, OSError) as error:
            problems.append(f"@{name} is not attached, so the model has only its name. {error}")
    return UserMessage(text, tuple(images), "\n\n".join(texts)), problems


def _find(name: str, cwd: Path) -> tuple[Path, range | None] | None:
    # A folder needs its slash, since `@tests` or `@agent` may as well be somebody's name.
    if os.path.isfile(path := cwd / os.path.expanduser(name)) or (name.endswith("/") and os.path.isdir(path)):
        return path, None
    if (part := _LINES.fullmatch(name)) and os.path.isfile(path := cwd / os.path.expanduser(part[1])):
        return path, range(int(part[2]) - 1, int(part[3] or part[2]))
    return None


def _listing(folder: Path) -> str:
    with os.scandir(folder) as entries:
        names = sorted(entry.name + "/" * entry.is_dir() for entry in entries)
    more = [f"… and {len(names) - MAX_LISTED:,} more"] if len(names) > MAX_LISTED else []
    return well_formed("\n".join(names[:MAX_LISTED] + more)) or "(empty)"


def _excerpt(path: Path, wanted: range) -> str:
    lines = read_text(path, MAX_EXCERPTED_BYTES).removesuffix("\n").split("\n")
    if not (chosen := lines[wanted.start : wanted.stop]):
        raise UserError(f"Name lines from 1 to {len(lines):,}, the first one first.")
    if len((excerpt := "\n".join(chosen)).encode()) > MAX_FILE_BYTES:
        raise UserError(f"Those lines hold over {MAX_FILE_BYTES:,} bytes. Name fewer.")
    return excerpt
