"""From a post to the message that the model gets: who said it, its files, and what was said around it."""

import logging
from dataclasses import replace

from agent.messages import UserMessage
from agent.rooms.extension import Rooms
from agent.rooms.quoting import as_quoted, newest_that_fit, quotation, spoken
from agent.rooms.room import Room
from hermes_tui.gateways.mattermost import attachments
from hermes_tui.gateways.mattermost.chat import Chat
from hermes_tui.gateways.mattermost.context import Context
from hermes_tui.gateways.mattermost.ledger import Call
from hermes_tui.gateways.mattermost.routing import is_quotable, said_in
from hermes_tui.gateways.mattermost.transport import ApiError

MAX_EARLIER_POSTS = 500
log = logging.getLogger(__name__)


async def message_for(bot: Context, chat: Chat, call: Call) -> UserMessage:
    attached, images, problems = await attachments.receive(bot, call.post)
    for problem in problems:
        await chat.poster.say(problem, "note")
    # A turn gets the ambient posts as it begins; a message that steers one has to bring them.
    around = await surroundings(bot, chat, call, with_ambient=chat.conversation.busy)
    context = "\n\n".join(filter(None, [around, *attached]))
    return signed(UserMessage(said_in(bot, call.post), tuple(images), context), call)


def signed(message: UserMessage, call: Call) -> UserMessage:
    if message.sender_id:
        return message  # an earlier one, sent again
    text = message.text if call.key.kind == "dm" else spoken(call.sender, message.text)
    return replace(message, text=text, sender_id=call.post.sender_id, sender_name=call.sender)


async def surroundings(bot: Context, chat: Chat, call: Call, *, with_ambient: bool) -> str:
    room = chat.conversation.extension(Rooms).room
    assert room
    thread = await _earlier_in_thread(bot, chat, call, room) if call.post.root_id and call.key == chat.key else ""
    return f"{await room.overheard(thread) if with_ambient else ''}\n\n{thread}".strip()


async def _earlier_in_thread(bot: Context, chat: Chat, call: Call, room: Room) -> str:
    """The thread's posts before this one, back to the last that the session knows."""
    history = [message for message in chat.conversation.history if isinstance(message, UserMessage)]
    heard = [message.text for message in history] + [text for text, _ in chat.waiting]
    if heard and call.key.kind == "dm":
        return ""  # every post there is a message
    try:
        thread = await bot.client.thread(call.key.tail)
    except ApiError as error:
        log.warning("Cannot read the thread %s: %s.", call.key.tail, error)
        return "" if heard else "The earlier posts of this thread could not be read."
    known, quoted, unknown = set(heard), "".join(message.context for message in history), []
    earlier = [post for post in thread if post.create_at <= call.post.create_at and post.id != call.post.id]
    for post in reversed(earlier[-MAX_EARLIER_POSTS:]):
        # Of our own posts only answers count, and only those from before this session.
        if not is_quotable(bot, post) or (post.user_id == bot.user_id and (heard or post.kind != "answer")):
            continue
        line = spoken(await bot.directory.speaker(post), said_in(bot, post))
        if line in known:
            break
        if f"\n{as_quoted(line)}\n" not in quoted:
            unknown.append(line)
    fitting = newest_that_fit(unknown, room.token_budget)
    left_out = " Older ones are left out." if len(fitting) < len(unknown) else ""
    return quotation("thread_posts", f"Earlier posts in this thread.{left_out}", fitting) if fitting else ""
