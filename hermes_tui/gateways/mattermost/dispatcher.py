"""Takes each call to its session's conversation, as a message or as a command."""

import logging
from collections.abc import Coroutine
from contextlib import ExitStack
from typing import Any

from agent.commands import registry
from agent.commands.base import Command, Say, Send
from agent.common.tasks import Tasks
from agent.conversation import Conversation
from agent.errors import UserError
from agent.handle.submit import FrontEnd, submit
from agent.rooms.keys import SessionKey
from agent.session.typed_answers import is_refusal
from hermes_tui.gateways.mattermost import commands
from hermes_tui.gateways.mattermost.chat import Chat, Chats
from hermes_tui.gateways.mattermost.composing import message_for, signed, surroundings
from hermes_tui.gateways.mattermost.context import Context
from hermes_tui.gateways.mattermost.ledger import Call
from hermes_tui.gateways.mattermost.poster import Deliveries, Poster
from hermes_tui.gateways.mattermost.routing import is_still_due, said_in

MAX_WAITING = 200
CUT_SHORT = "I was restarted before I had finished this, and have not run it again. Tell me if I should go on."
_SLOW = ("btw", "compact", "review")
_ABOUT_A_RUN = ("btw", "stop", "approve", "deny")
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
