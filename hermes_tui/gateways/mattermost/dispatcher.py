"""Takes each call to its session's conversation, as a message or as a command."""

import logging
from collections.abc import Coroutine
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from agent.commands import registry
from agent.commands.base import Command, Say, Send
from agent.common.tasks import Tasks
from agent.conversation import Conversation
from agent.errors import UserError
from agent.handle.submit import FrontEnd, submit
from agent.messages import UserMessage
from agent.rooms.extension import Rooms
from agent.rooms.keys import SessionKey
from agent.rooms.quoting import as_quoted, newest_that_fit, quotation, spoken
from agent.rooms.room import Room
from agent.session.approvals import is_refusal
from hermes_tui.gateways.mattermost import attachments, commands
from hermes_tui.gateways.mattermost.chat import Chat, Chats
from hermes_tui.gateways.mattermost.context import Context
from hermes_tui.gateways.mattermost.ledger import Call
from hermes_tui.gateways.mattermost.poster import Deliveries, Poster
from hermes_tui.gateways.mattermost.routing import is_quotable, is_still_due, said_in
from hermes_tui.gateways.mattermost.transport import ApiError

MAX_WAITING = 200
CUT_SHORT = "I was restarted before I had finished this, and have not run it again. Tell me if I should go on."
_SLOW = ("btw", "compact", "review")
_ABOUT_A_RUN = ("btw", "stop", "approve", "deny")
MAX_EARLIER_POSTS = 500
log = logging.getLogger(__name__)


class Dispatcher:
    def __init__(self, bot: Context) -> None:
        self.deliveries = Deliveries(bot)
        self.chats = Chats(bot, self.deliveries)
        self._bot = bot
        self._tasks = Tasks()

    def take(self, call: Call) -> None:
        waiting = len(self._tasks) + sum(len(chat.waiting) for chat in self.chats)
        if waiting < MAX_WAITING or (call.command and waiting < 2 * MAX_WAITING):  # `!stop` must still get through
            self.spawn(self._attend(call))
        else:
            self.spawn(self._refuse(call, "Too many messages are waiting for me. Ask again in a while."))

    def spawn(self, work: Coroutine[Any, Any, None]) -> None:
        self._tasks.spawn(work)

    async def resume(self) -> None:
        """See to the calls that the last process left unanswered. One that had begun may have run tools."""
        cut_short: dict[SessionKey, list[str]] = {}
        for call, started in await self._bot.ledger.owed():
            if started:
                cut_short.setdefault(call.key, []).append(call.post.id)
            elif is_still_due(self._bot, call):
                self.take(call)
            else:
                await self._bot.ledger.settle(call.post.id)
        for key, post_ids in cut_short.items():
            self.spawn(self.deliveries.send(key, CUT_SHORT, post_ids))

    async def close(self) -> None:
        await self._tasks.close()
        await self.chats.close()

    async def _attend(self, call: Call) -> None:
        try:
            if call.command:
                await run_command(self._bot, self.chats, call, *call.command)
            else:
                async with self.chats.use(call.key) as chat:
                    if await self._denies(chat, call):
                        await self._bot.ledger.settle(call.post.id)
                    else:
                        await chat.hand_over(await message_for(self._bot, chat, call), call.post.id)
        except UserError as error:
            await self._refuse(call, str(error))
        except Exception:
            log.exception("Cannot answer the post %s", call.post.id)
            await self._refuse(call, "Something went wrong here. The bot's log has the details.")

    async def _denies(self, chat: Chat, call: Call) -> bool:
        """Take "no, run make clean" as `!deny` with a reason. Like that command, it is for people alone."""
        said = said_in(self._bot, call.post)
        if call.post.automated or not is_refusal(said):
            return False
        return await chat.approvals.answer_by_command(call.post, call.sender, "deny", said)

    async def _refuse(self, call: Call, problem: str) -> None:
        await Poster(self._bot, call.key).say(f":warning: {commands.as_typed_here(problem)}", "command")
        await self._bot.ledger.settle(call.post.id)


async def run_command(bot: Context, chats: Chats, call: Call, name: str, argument: str) -> None:
    with ExitStack() as stack:
        async with chats.use(_run_meant_by(call, chats) if name in _ABOUT_A_RUN else call.key) as chat:
            stack.enter_context(chat.held_open())
            offered = await commands.offered(bot, chat, call)
            command = registry.find(name, offered)
            if command.name not in _SLOW:
                await _carry_out(bot, call, chat, command, argument, offered)
                return
        # Outside the session's queue, so that messages and approvals pass it.
        await _carry_out(bot, call, chat, command, argument, offered)


def _run_meant_by(call: Call, chats: Chats) -> SessionKey:
    """At top level, the channel's only run. In reply to an unthreaded request for approval, the run that asks."""
    running = [chat for chat in chats if chat.key.channel == call.key.channel and chat.conversation.busy]
    if root := call.post.root_id:
        running = [chat for chat in running if chat.approvals.is_asking_in(root)]
    return running[0].key if len(running) == 1 else call.key


async def _carry_out(
    bot: Context, call: Call, chat: Chat, command: Command, argument: str, offered: list[Command]
) -> None:
    poster = Poster(bot, call.key)
    if command.name == "btw" and argument:
        await poster.typing()
        argument = f"{await surroundings(bot, chat, call, with_ambient=True)}\n\n{argument}"

    async def offered_here(conversation: Conversation) -> list[Command]:
        return offered

    async def deliver(send: Send) -> None:
        if poster.root:
            await bot.ledger.follow(poster.channel, poster.root)
        await chat.hand_over(signed(send.message, call), call.post.id, after_turn=send.after_turn)

    # In a chat, `@name` is a person, and its members may not read the operator's files unasked.
    front_end = FrontEnd(offered_here, deliver, attaches_files=False)
    result = await submit(chat.conversation, f"/{command.name} {argument}", front_end)
    if isinstance(result, Say):
        text = result.markdown if command.name == "btw" else commands.as_typed_here(result.markdown, offered)
        await poster.say(text, "command")
    elif command.name == "stop":
        await chat.interrupted()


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
