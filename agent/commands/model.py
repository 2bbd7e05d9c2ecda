"""Commands about the model, what it costs and what fills its window."""

import asyncio
import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from agent.commands.base import Command, Result, Say
from agent.common.text import estimate_tokens, one_line
from agent.configuration.endpoints import REASONING_EFFORTS, with_model
from agent.conversation import Conversation
from agent.errors import UserError
from agent.events import Purpose
from agent.messages import AssistantMessage, Message, Prefix, ToolMessage, Usage, tokens_in
from agent.settings import load_settings

MAX_ROWS = 14
# Our own headings in the system prompt. Those inside an instruction file belong to that file.
_SECTION = re.compile(r"(?m)^## (\w+ instructions \(.*\)|Your notes.*|About the user|Skills|This chat|Session Seed.*)$")
_SPEAKERS = {"user": "Your messages", "shell": "Your `!` commands", "notice": "Notices", "summary": "The summary"}
_PURPOSES: dict[Purpose, str] = {
    "main": "Conversation",
    "delegation": "Sub-agents",
    "compaction": "Compaction",
    "side_question": "Side questions",
    "review": "Background review",
}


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


async def model_choices(conversation: Conversation) -> list[str]:
    """The endpoint's own models, then each other provider's default."""
    endpoint = conversation.model.endpoint
    others = [p for p in conversation.settings.providers.values() if p.model and p.base_url != endpoint.base_url]
    served = await conversation.model.list_models()
    return list(dict.fromkeys([endpoint.model, *served, *(f"{p.provider}:{p.model}" for p in others)]))


async def _model(conversation: Conversation, argument: str) -> Result:
    if not argument:
        current, *others = await model_choices(conversation)
        return Say("\n".join([f"- `{current}` (in use)", *(f"- `{name}`" for name in others)]))
    name, _, effort = argument.partition(" ")
    providers = conversation.settings.providers
    if ":" in name:  # it may name a provider that was connected after this session began
        providers = (await asyncio.to_thread(load_settings, conversation.settings.environ)).providers
    endpoint = with_model(conversation.model.endpoint, name, providers)
    await conversation.set_model(replace(endpoint, reasoning_effort=_effort(effort)) if effort else endpoint)
    return Say(f"Now using `{endpoint.model}` at {endpoint.host}.")


async def _reasoning(conversation: Conversation, argument: str) -> Result:
    if argument:
        await conversation.set_model(replace(conversation.model.endpoint, reasoning_effort=_effort(argument)))
    return Say(f"Reasoning effort: **{conversation.model.endpoint.reasoning_effort or 'default'}**.")


def _effort(word: str) -> str:
    if (effort := word.strip().lower()) not in (*REASONING_EFFORTS, "default"):
        raise UserError(f"There is no reasoning effort {word!r}. Use default, {', '.join(REASONING_EFFORTS)}.")
    return "" if effort == "default" else effort


async def _usage(conversation: Conversation, argument: str) -> Result:
    spent = {
        label: conversation.usage[purpose] for purpose, label in _PURPOSES.items() if purpose in conversation.usage
    }
    if len(spent) != 1:
        spent["Total"] = sum(spent.values(), Usage())
    rows = ["| Tokens | Input | Output | From cache | Cost |", "|---|--:|--:|--:|--:|"]
    for label, usage in spent.items():
        about, cost = "~" * usage.estimated, "unknown" if usage.cost is None else f"${usage.cost:.4f}"
        counts = f"{about}{usage.input_tokens:,} | {about}{usage.output_tokens:,}"
        rows.append(f"| {label} | {counts} | {usage.cache_share} | {cost} |")
    context = f"Context: {conversation.history.tokens:,} of {conversation.model.context_window:,} tokens."
    return Say("\n".join([*rows, "", context]))


COMMANDS = (
    Command("context", "Show what fills the model's window", _context),
    Command("model", "List the models, or switch", _model, "[NAME [EFFORT]]", ("models",), "model", operator_only=True),
    Command("reasoning", "Show or set the reasoning effort", _reasoning, "[EFFORT]", operator_only=True),
    Command("usage", "Show tokens, cache share and cost", _usage, aliases=("cost",)),
)
