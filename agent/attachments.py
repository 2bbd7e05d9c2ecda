"""`@path` in a message the user typed: the file rides along, as text or as an image."""

import asyncio
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING

from agent.errors import UserError
from agent.events import Notice
from agent.files import read_text
from agent.messages import Image, UserMessage
from agent.text import fenced
from agent.tools.base import ToolError

if TYPE_CHECKING:
    from agent.conversation import Conversation

MAX_FILE_BYTES = 100_000
MAX_FILES = 20
_MENTION = re.compile(r'(?<![^\s(])@(?:"([^"\n]{1,1000})"|(\S{1,1000}))')


async def with_attachments(text: str, conversation: "Conversation") -> UserMessage:
    """A word such as `@alice`, which names no file, stays as it is."""
    if "@" not in text:
        return UserMessage(text)
    message, problems = await asyncio.to_thread(_attach, text, conversation.cwd)
    for problem in problems:
        conversation.emit(Notice(problem, "warning"))
    return message


def _attach(text: str, cwd: Path) -> tuple[UserMessage, list[str]]:
    from agent.images import load_image

    files: dict[Path, str] = {}
    for quoted, bare in dict.fromkeys(_MENTION.findall(text)):
        for name in (quoted or bare, bare.rstrip(".,;:!?)")):
            if name and os.path.isfile(path := cwd / os.path.expanduser(name)):
                files.setdefault(path, name)
                break
    problems = [f"Only the first {MAX_FILES} files are attached."] if len(files) > MAX_FILES else []
    images: list[Image] = []
    texts = []
    for path, name in list(files.items())[:MAX_FILES]:
        try:
            if image := load_image(path):
                images.append(image)
            else:
                texts.append(f"The file {name}:\n{fenced(read_text(path, MAX_FILE_BYTES))}")
        except (UserError, ToolError, OSError) as error:
            problems.append(f"@{name} is not attached, so the model has only its name. {error}")
    return UserMessage(text, tuple(images), "\n\n".join(texts)), problems
