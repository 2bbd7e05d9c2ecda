"""Commands about the model and what it costs."""

import asyncio
from dataclasses import replace

from agent.commands.base import Command, Result, Say
from agent.configuration.endpoints import REASONING_EFFORTS, with_model
from agent.conversation import Conversation
from agent.errors import UserError
from agent.events import Purpose
from agent.messages import Usage
from agent.settings import load_settings

_PURPOSES: dict[Purpose, str] = {
    "main": "Conversation",
    "delegation": "Sub-agents",
    "compaction": "Compaction",
    "side_question": "Side questions",
    "review": "Background review",
}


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
    Command("model", "List the models, or switch", _model, "[NAME [EFFORT]]", ("models",), "model", operator_only=True),
    Command("reasoning", "Show or set the reasoning effort", _reasoning, "[EFFORT]", operator_only=True),
    Command("usage", "Show tokens, cache share and cost", _usage, aliases=("cost",)),
)
