"""`/context`: what fills the model's window."""

import json
import re
from collections import Counter
from collections.abc import Iterator

from agent.commands.base import Command, Result, Say
from agent.common.text import estimate_tokens, one_line
from agent.conversation import Conversation
from agent.messages import AssistantMessage, Message, Prefix, ToolMessage, tokens_in

MAX_ROWS = 14
# Our own headings in the system prompt. Those inside an instruction file belong to that file.
_SECTION = re.compile(r"(?m)^## (\w+ instructions \(.*\)|Your notes.*|About the user|Skills|This chat|Session Seed.*)$")
_SPEAKERS = {"user": "Your messages", "shell": "Your `!` commands", "notice": "Notices", "summary": "The summary"}


async def _context(conversation: Conversation, argument: str) -> Result:
    history, window = conversation.history, conversation.model.context_window
    if history.prefix is None:
        return Say(f"Nothing has been sent yet. The window holds {window:,} tokens.")
    sizes: Counter[str] = Counter()
    for name, tokens in (*_in_prefix(history.prefix), *(part for m in history.for_model for part in _in_message(m))):
        sizes[name] += tokens
    rows = (+sizes).most_common(MAX_ROWS)
    if rest := sizes.total() - sum(tokens for _, tokens in rows):
        rows.append(("The rest", rest))
    scale = history.tokens / sizes.total()  # the endpoint's own count, where it gave one, covers only the whole
    lines = [
        f"**{history.tokens:,} of {window:,} tokens** ({history.tokens / window:.0%}). Older messages are summarised "
        f"at {conversation.settings.compaction_threshold:.0%}, or now with /compact. The parts are estimates.",
        "",
        "| Part | Tokens | Share |",
        "|---|--:|--:|",
        *(f"| {name} | {tokens * scale:,.0f} | {tokens / sizes.total():.0%} |" for name, tokens in rows),
    ]
    return Say("\n".join(lines))


def _in_prefix(prefix: Prefix) -> Iterator[tuple[str, int]]:
    pieces = ["System prompt", *_SECTION.split(prefix.system)]
    for heading, text in zip(pieces[::2], pieces[1::2], strict=True):
        yield _cell(heading), estimate_tokens(text)
    for tool in prefix.tools:
        kind = "MCP tools" if tool["name"].startswith("mcp_") else "tools"
        yield f"Definitions of {kind}", estimate_tokens(json.dumps(tool))


def _in_message(message: Message) -> Iterator[tuple[str, int]]:
    if isinstance(message, ToolMessage):
        yield f"Results of `{_cell(message.name)}`", tokens_in(message)
    elif isinstance(message, AssistantMessage):
        yield "The model's replies and calls", tokens_in(message)
    else:
        yield "Attachments and surroundings", (attached := estimate_tokens(message.context))
        yield _SPEAKERS[message.origin], tokens_in(message) - attached


def _cell(text: str) -> str:
    return one_line(text, 60).replace("|", "\\|")


COMMANDS = (Command("context", "Show what fills the model's window", _context),)
