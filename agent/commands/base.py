"""What a slash command is, and what it can ask its front end to do."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from agent.conversation import Conversation
from agent.messages import UserMessage


@dataclass(frozen=True)
class Say:
    """Show this to the user. The model never sees it."""

    markdown: str


@dataclass(frozen=True)
class Send:
    """Give this to the model as if the user had typed it."""

    message: UserMessage
    after_turn: bool = False  # wait for the running turn's end instead of steering it


@dataclass(frozen=True)
class Switch:
    """Go on in this conversation."""

    conversation: Conversation


Result = Say | Send | Switch | None


@dataclass(frozen=True)
class Command:
    """`run` gets the text after the name, and raises `UserError` for what the user should mend."""

    name: str
    summary: str
    run: Callable[[Conversation, str], Awaitable[Result]] | None = None  # None: only the app has it
    usage: str = ""
    aliases: tuple[str, ...] = ()
    action: str = ""  # the app does this in place of `run` when the command comes with no argument
    operator_only: bool = False  # reaches the operator's own settings, files or sessions, so chat rooms lack it
    switches: bool = False  # may return `Switch`, which a front end with fixed session ids cannot follow

    def description(self, prefix: str = "/") -> str:
        aliases = f" (also {', '.join(prefix + alias for alias in self.aliases)})" if self.aliases else ""
        return " ".join(self.summary.split()) + aliases
