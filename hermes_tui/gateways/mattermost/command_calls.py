"""Carrying out a command that was typed in a chat."""

from contextlib import ExitStack

from agent.commands import registry
from agent.commands.base import Command, Say, Send
from agent.conversation import Conversation
from agent.handle.submit import FrontEnd, submit
from agent.rooms.keys import SessionKey
from hermes_tui.gateways.mattermost import commands
from hermes_tui.gateways.mattermost.chat import Chat
from hermes_tui.gateways.mattermost.chats import Chats
from hermes_tui.gateways.mattermost.composing import signed, surroundings
from hermes_tui.gateways.mattermost.context import Context
from hermes_tui.gateways.mattermost.ledger import Call
from hermes_tui.gateways.mattermost.poster import Poster

_SLOW = ("btw", "compact", "review")
_ABOUT_A_RUN = ("btw", "stop", "approve", "deny")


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
