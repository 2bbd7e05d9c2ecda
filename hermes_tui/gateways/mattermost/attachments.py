"""The files that come with a post, and those that go out with an answer."""

import asyncio
import os
import re
import shutil
from pathlib import Path

from agent.common.files import read_text, write_atomically
from agent.common.text import fenced, one_line
from agent.configuration.home import project_root
from agent.errors import UserError
from agent.messages import Image
from agent.policy.places import Places, real
from agent.tools.images import load_image
from hermes_tui.gateways.mattermost.context import Context
from hermes_tui.gateways.mattermost.posts import Post
from hermes_tui.gateways.mattermost.splitting import outside_code

MAX_INLINE_BYTES = 100_000
MAX_FILES_OUT = 20
_MEDIA = re.compile(r"^[ \t]*`?MEDIA:[ \t]*(\S[^\n]{0,1000})$|!\[[^\]\n]{0,200}\]\(([^\s():]{1,1000})\)", re.MULTILINE)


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


async def attach(bot: Context, channel: str, answer: str) -> tuple[str, list[str]]:
    """Upload the files that an answer names by `MEDIA:path` or as a local image. Gives the text left, and their ids."""
    file_ids: dict[str, str] = {}
    pieces, position = [], 0
    for found in await asyncio.to_thread(_files_named, answer):
        name, note = (found[1] or found[2]).strip("`\"' \t\r"), ""
        try:
            if name not in file_ids:
                if len(file_ids) == MAX_FILES_OUT:
                    raise UserError(f"an answer has at most {MAX_FILES_OUT} files")
                file_ids[name] = await bot.client.upload(channel, *await asyncio.to_thread(_read_to_send, bot, name))
        except (UserError, OSError, ValueError) as error:
            reason = error.strerror if isinstance(error, OSError) else error
            note = f"_Not attached: `{one_line(name, 200).replace('`', '')}` ({reason})._"
        pieces += [answer[position : found.start()], note]
        position = found.end()
    return "".join([*pieces, answer[position:]]), list(file_ids.values())


def _files_named(answer: str) -> list[re.Match[str]]:
    """The files that it names outside code: an answer that shows a README must not attach its pictures."""
    by_place = {found.start(2) if found[2] else found.end(): found for found in _MEDIA.finditer(answer)}
    return [by_place[place] for place in outside_code(answer, list(by_place))]


def _read_to_send(bot: Context, name: str) -> tuple[str, bytes]:
    """Nobody approves an attachment, so it must be a file that the agent may read without asking."""
    cwd = bot.options.cwd
    path, places = real(cwd / os.path.expanduser(name)), Places(bot.runtime.settings.home, project_root(cwd))
    if places.objection_to_reading(path) or not path.is_relative_to(places.project):
        raise UserError("only files in the working folder can be sent")
    if not path.is_file():
        raise UserError("there is no such file")
    bot.settings.check_file_size(path.stat().st_size)
    return path.name, path.read_bytes()
