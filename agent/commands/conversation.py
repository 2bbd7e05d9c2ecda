"""Commands about the turn at hand."""

from agent.commands.base import Command, Result, Say, Send
from agent.common.text import fenced
from agent.conversation import Conversation
from agent.errors import UserError
from agent.extensions.until import Until
from agent.llm.fallback import WithFallback
from agent.messages import UserMessage
from agent.settings import MODES

MODE_SUMMARIES = {
    "ask": "asks before edits, and before commands that are not plainly read-only",
    "edits": "edits files in the project freely, and asks before commands",
    "auto": "does everything without asking",
    "plan": "looks and plans, and changes nothing",
    "sandbox": "edits files in the project and runs confined commands freely, and asks about the rest",
}
_INIT = (
    "Look through this project, then write AGENTS.md at its root, or improve the one that is there. Put in what an "
    "agent new to it needs: how to build, test and lint, the layout, and conventions that the code does not make "
    "plain. Keep it short, and state only what you have checked."
)


async def _btw(conversation: Conversation, question: str) -> Result:
    return Say((await conversation.side_questions.ask(question)).markdown)


async def _queue(conversation: Conversation, text: str) -> Result:
    if not text:
        raise UserError("Give the message to send after this turn, such as: /queue now run the tests")
    return Send(UserMessage(text), after_turn=True)


async def _stop(conversation: Conversation, argument: str) -> Result:
    if not conversation.busy:
        return Say("Nothing is running.")
    conversation.interrupt()
    return None


async def _compact(conversation: Conversation, focus: str) -> Result:
    log = conversation.history
    model = WithFallback(conversation.model, conversation.settings, conversation.runtime.model)
    compacted = await conversation.exclusively(lambda: conversation.extensions.compact(log, model, focus, manual=True))
    return None if compacted else Say("There is nothing to compact yet.")


async def _init(conversation: Conversation, wishes: str) -> Result:
    return Send(UserMessage(f"{_INIT} {wishes}".strip()), after_turn=True)


async def _mode(conversation: Conversation, name: str) -> Result:
    if name:
        if not (mode := next((mode for mode in MODES if mode == name.lower()), None)):
            raise UserError(f"There is no mode {name!r}. The modes are {', '.join(MODES)}.")
        conversation.set_mode(mode)
    return Say(f"Mode **{conversation.mode}**: the agent {MODE_SUMMARIES[conversation.mode]}.")


async def _until(conversation: Conversation, command: str) -> Result:
    until = conversation.extension(Until)
    if command:
        until.set("" if command.lower() == "off" else command)
    if not until.command:
        return Say("No check is set. Set one with a command, such as: /until make test")
    turn = "This turn" if conversation.busy else "The next turn"
    return Say(f"{turn} goes on until this passes (/until off drops it):\n\n{fenced(until.command)}")


COMMANDS = (
    Command("btw", "Ask a side question while the agent works; it is never stored", _btw, "[QUESTION]", action="btw"),
    Command("queue", "Send a message after the running turn has ended", _queue, "MESSAGE"),
    Command("until", "Have the agent go on until a check passes", _until, "[COMMAND|off]", operator_only=True),
    Command("stop", "Interrupt the running turn", _stop, action="interrupt"),
    Command("compact", "Summarise older messages to make room", _compact, "[FOCUS]", aliases=("compress",)),
    Command("init", "Have the agent write this project's AGENTS.md", _init, "[WISHES]", operator_only=True),
    Command("mode", "Show or set what needs your approval", _mode, "[ask|edits|sandbox|plan|auto]", operator_only=True),
)
