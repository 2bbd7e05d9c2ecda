"""The files that come with a post."""

import asyncio
import re
import shutil
from pathlib import Path

from agent.common.files import read_text, write_atomically
from agent.common.text import fenced
from agent.errors import UserError
from agent.messages import Image
from agent.tools.images import load_image
from hermes_tui.gateways.mattermost.context import Context
from hermes_tui.gateways.mattermost.posts import Post

MAX_INLINE_BYTES = 100_000


def _folder(bot: Context) -> Path:
    """In the home, where no chat's tools may look without approval."""
    return bot.runtime.settings.home.path / "attachments"


async def receive(bot: Context, post: Post) -> tuple[list[str], list[Image], list[str]]:
    """A post's files as context and as images for the model, and what went wrong, for the sender."""
    texts, images, problems = [], [], []
    for file_id in post.file_ids:
        name = "an attachment"
        try:
            info = await bot.client.file_info(file_id)
            name = _safe_name(info["name"])
            bot.settings.check_file_size(info["size"])
            path = _folder(bot) / _safe_name(file_id) / name
            await asyncio.to_thread(write_atomically, path, await bot.client.download(file_id))
            text, image = await asyncio.to_thread(_present, path)
            texts.append(text)
            images += [image] if image else []
        except (UserError, OSError) as error:
            problems.append(f"I could not take `{name}`: {str(error).rstrip('.')}.")
    return texts + problems, images, problems


def _safe_name(name: str) -> str:
    return re.sub(r"[^\w.-]", "_", name)[-60:].lstrip(".") or "file"


def _present(path: Path) -> tuple[str, Image | None]:
    about = f"The attached file {path.name} is saved at {path}"
    try:
        if image := load_image(path):
            return f"{about}.", image
        return f"{about}. It holds:\n{fenced(read_text(path, MAX_INLINE_BYTES))}", None
    except UserError:
        return f"{about}. It is too large to show here, or is not text.", None


def remove_expired(bot: Context) -> None:
    """This blocks."""
    for folder in _folder(bot).glob("*/"):
        if folder.stat().st_mtime < bot.archive.oldest_kept:
            shutil.rmtree(folder)
