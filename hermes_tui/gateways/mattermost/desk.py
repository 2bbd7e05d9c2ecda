"""Takes each call to its session's conversation."""

import asyncio
import logging
from collections.abc import AsyncIterator, Coroutine
from contextlib import ExitStack, asynccontextmanager
from dataclasses import replace
from functools import partial
from typing import Any

from agent.commands import registry
from agent.commands.base import Command, Say, Send
from agent.conversation import Conversation
from agent.errors import UserError
from agent.pool import ConversationPool
from agent.rooms.keys import SessionKey
from hermes_tui.gateways.mattermost import commands
from hermes_tui.gateways.mattermost.chat import Chat
from hermes_tui.gateways.mattermost.composing import message_for, signed, surroundings
from hermes_tui.gateways.mattermost.context import Context
from hermes_tui.gateways.mattermost.deliveries import Deliveries
from hermes_tui.gateways.mattermost.ledger import Call
from hermes_tui.gateways.mattermost.outlet import Outlet
from hermes_tui.gateways.mattermost.routing import is_still_due

MAX_WAITING = 200
IDLE_SECONDS = 2  # an open conversation locks the runs API out of its session
CUT_SHORT = "I was restarted before I had finished this, and have not run it again. Tell me if I should go on."
_SLOW = ("btw", "compact", "review")
_ABOUT_A_RUN = ("btw", "stop", "approve", "deny")
log = logging.getLogger(__name__)


class Desk:
    def __init__(self, bot: Context) -> None:
        self.deliveries = Deliveries(bot)
        self._bot = bot
        self._pool = ConversationPool(bot.runtime, idle_seconds=IDLE_SECONDS, in_use=_in_use)
        self._tasks: set[asyncio.Task[None]] = set()

    @property
    def chats(self) -> list[Chat]:
        open_now = (self._pool.get(conversation.id) for conversation in self._bot.runtime.conversations)
        return [conversation.extension(Chat) for conversation in open_now if conversation]

    def take(self, call: Call) -> None:
        waiting = len(self._tasks) + sum(len(chat.waiting) for chat in self.chats)
        if waiting < MAX_WAITING or (call.command and waiting < 2 * MAX_WAITING):  # `!stop` must still get through
            self.spawn(self._attend(call))
        else:
            self.spawn(self._refuse(call, "Too many messages are waiting for me. Ask again in a while."))

    def spawn(self, work: Coroutine[Any, Any, None]) -> None:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)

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
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        # All at once: a turn that waits for a slot must not get the one that another gives up.
        await asyncio.gather(*(chat.conversation.close() for chat in self.chats), return_exceptions=True)
        await self._pool.close()

    async def _attend(self, call: Call) -> None:
        try:
            if call.command:
                await self._run_command(call, *call.command)
            else:
                async with self._chat(call.key) as chat:
                    await chat.hand_over(await message_for(self._bot, chat, call), call.post.id)
        except UserError as error:
            await self._refuse(call, str(error))
        except Exception:
            log.exception("Cannot answer the post %s", call.post.id)
            await self._refuse(call, "Something went wrong here. The bot's log has the details.")

    async def _refuse(self, call: Call, problem: str) -> None:
        await Outlet(self._bot, call.key).say(f":warning: {commands.as_typed_here(problem, [])}", "command")
        await self._bot.ledger.settle(call.post.id)

    @asynccontextmanager
    async def _chat(self, key: SessionKey) -> AsyncIterator[Chat]:
        options = replace(self._bot.options, extensions=(partial(Chat, self._bot, self.deliveries, key),))
        async with self._pool.use(key.id, options) as conversation:
            yield conversation.extension(Chat)

    async def _run_command(self, call: Call, name: str, argument: str) -> None:
        with ExitStack() as stack:
            async with self._chat(self._meant_by(call, name)) as chat:
                stack.enter_context(chat.held_open())
                offered = await commands.offered(self._bot, chat, call)
                command = registry.find(name, offered)
                if command.name not in _SLOW:
                    await self._carry_out(call, chat, command, argument, offered)
                    return
            # Outside the session's queue, so that messages and approvals pass it.
            await self._carry_out(call, chat, command, argument, offered)

    def _meant_by(self, call: Call, name: str) -> SessionKey:
        """At top level, a command about a run means the channel's only one."""
        busy = [chat.key for chat in self.chats if chat.key.channel == call.key.channel and chat.conversation.busy]
        return busy[0] if name in _ABOUT_A_RUN and not call.post.root_id and len(busy) == 1 else call.key

    async def _carry_out(self, call: Call, chat: Chat, command: Command, argument: str, offered: list[Command]) -> None:
        assert command.run
        bot, outlet = self._bot, Outlet(self._bot, call.key)
        if command.name == "btw" and argument:
            await outlet.typing()
            argument = f"{await surroundings(bot, chat, call, with_ambient=True)}\n\n{argument}"
        result = await command.run(chat.conversation, argument)
        if isinstance(result, Say):
            text = result.markdown if command.name == "btw" else commands.as_typed_here(result.markdown, offered)
            await outlet.say(text, "command")
        elif isinstance(result, Send):
            if outlet.root:
                await bot.ledger.follow(outlet.channel, outlet.root)
            await chat.hand_over(signed(result.message, call), call.post.id, after_turn=result.after_turn)
        elif command.name == "stop":
            await chat.interrupted()


def _in_use(conversation: Conversation) -> bool:
    """Closing a conversation ends its background processes."""
    jobs = conversation.workspace.background.values()
    return conversation.has_background_work or any(job.exit_code is None for job in jobs)
