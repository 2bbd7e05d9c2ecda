"""Whether a post calls the bot, and in which session.

Each thread is a session. Outside threads, a direct message is one session, and so is each user in a channel.
An ambient channel needs a mention even if it is also listed as free-response.
"""

import asyncio
import logging
import re

from agent.handle.submit import starts_with_a_path
from agent.rooms.keys import Kind, SessionKey
from hermes_tui.gateways.mattermost.commands import NAMES, is_command
from hermes_tui.gateways.mattermost.context import Context
from hermes_tui.gateways.mattermost.ledger import Call
from hermes_tui.gateways.mattermost.posts import Post
from hermes_tui.gateways.mattermost.splitting import outside_code

_KINDS: dict[str, Kind] = {"D": "dm", "G": "group", "P": "group"}
_WORD = re.compile(r"[\w:.@-]+")
_COMMAND = re.compile(r"[!/]([A-Za-z][\w.-]*)(?:\s+(.*))?", re.DOTALL)
log = logging.getLogger(__name__)


def kind_of(channel_type: str) -> Kind:
    return _KINDS.get(channel_type, "channel")


def is_quotable(bot: Context, post: Post) -> bool:
    """Whether the model may ever read this post as context. Side questions and other commands are not."""
    command = command_in(post.text, bot.username)
    return post.spoken and not post.deleted and bool(post.gist.strip()) and not (command and command[0] in NAMES)


async def call_in(bot: Context, post: Post, kind: Kind) -> Call | None:
    """`post` is somebody else's, in a channel that the bot may use."""
    if not post.spoken or post.deleted or not (post.text.strip() or post.file_ids):
        return None
    if post.automated:
        command, called = None, _is_trigger(bot, post)
    else:
        command = command_in(post.text, bot.username)
        is_known = bool(command and await is_command(bot, command[0]))
        if command and not is_known and await starts_with_a_path(said_in(bot, post).strip()):
            command = None
        called = await _is_called_by_person(bot, post, kind, is_known)
    if not called:
        return None
    root = await bot.directory.root_of(post)
    if kind != "dm" and not root:
        root = post.id if bot.settings.threaded else post.user_id
    return Call(post, SessionKey(kind, post.channel_id, root), await bot.directory.speaker(post), command)


def is_still_due(bot: Context, call: Call) -> bool:
    """For a call from before a restart, since when time has passed and the settings may have changed."""
    post, settings = call.post, bot.settings
    allowed = _is_trigger(bot, post) if post.automated else settings.allows_user(post.user_id)
    in_time = post.create_at / 1000 > settings.oldest_answered
    return allowed and in_time and settings.allows_channel(post.channel_id, direct=call.key.kind == "dm")


def said_in(bot: Context, post: Post) -> str:
    """A post's words, less the mention that only got our attention."""
    return without_leading_mention(post.gist, bot.username) or post.gist


def _is_trigger(bot: Context, post: Post) -> bool:
    # A post does not say which webhook made it. Only its owner's id comes from the server; the title narrows that.
    entries = {post.user_id, f"{post.user_id}:{post.webhook}".lower()}
    return post.webhook is not None and not entries.isdisjoint(bot.settings.trigger_webhooks)


async def _is_called_by_person(bot: Context, post: Post, kind: Kind, commands: bool) -> bool:
    settings, channel, text = bot.settings, post.channel_id, post.text
    addressed = commands or kind == "dm" or ("@" in text and await asyncio.to_thread(mentions, text, bot.username))
    if not settings.allows_user(post.user_id):
        if addressed:
            log.info("Ignored user %s, who is not in MATTERMOST_ALLOWED_USERS.", post.user_id)
        return False
    free = channel in settings.free_response_channels or not settings.require_mention
    if not (addressed or (free and channel not in settings.rooms.ambient_channels)):
        followed = bot.ledger.followed_in(channel)
        if not (followed and await bot.directory.root_of(post) in followed):
            return False
    person = await bot.directory.person(post.user_id)
    return not (person and person.is_bot)


def mentions(text: str, username: str) -> bool:
    """Whether the text names this user outside code. The event's own `mentions` also counts `@all` and more."""
    name = f"@{username.lower()}"
    if name not in text.lower():
        return False
    words = [word for word in _WORD.finditer(text) if _names(word[0].lower(), name)]
    return bool(outside_code(text, [word.end() for word in words]))


def _names(word: str, name: str) -> bool:
    if len(word) > 1 and word[0] == word[-1] == ":":
        return False  # an emoji
    word = word.lstrip(":.-_")
    if word.startswith("@"):
        return word.startswith(name) and not word.removeprefix(name).strip(":.-_")
    return name in re.split("[:.-]", word)


def without_leading_mention(text: str, username: str) -> str:
    return re.sub(rf"^@{re.escape(username)}(?:[:,]?\s+|[:,]?$)", "", text.strip(), flags=re.IGNORECASE)


def command_in(text: str, username: str) -> tuple[str, str] | None:
    """The name and the rest of `!name …`, ` /name …` or `@bot /name …`. Clients swallow a slash that comes first."""
    found = _COMMAND.fullmatch(without_leading_mention(text, username))
    return (found[1].lower(), found[2] or "") if found else None
