"""The menus that an editor shows for a session: mode, model and reasoning effort."""

import asyncio
import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from acp import schema

from agent.commands.conversation import MODE_SUMMARIES
from agent.commands.model import model_choices
from agent.configuration.endpoints import REASONING_EFFORTS
from agent.conversation import Conversation
from agent.errors import UserError
from agent.settings import MODES

LISTING_SECONDS = 3
_EFFORTS = ("default", *REASONING_EFFORTS)
_MODES = {mode: f"The agent {summary}." for mode, summary in MODE_SUMMARIES.items()}
logger = logging.getLogger(__name__)


async def listed_models(conversation: Conversation) -> list[str]:
    """Empty when the endpoint is slow to say, or cannot: the session opens all the same."""
    try:
        async with asyncio.timeout(LISTING_SECONDS):
            return await model_choices(conversation)
    except (UserError, TimeoutError) as error:
        logger.warning("The models could not be listed: %r", error)
        return []


def modes(conversation: Conversation) -> schema.SessionModeState:
    available = [schema.SessionMode(id=mode, name=mode.title(), description=text) for mode, text in _MODES.items()]
    return schema.SessionModeState(current_mode_id=conversation.mode, available_modes=available)


def config_options(conversation: Conversation, models: Sequence[str]) -> list[Any]:
    endpoint, default = conversation.model.endpoint, conversation.settings.require_endpoint()
    model = endpoint.model if endpoint.base_url == default.base_url else f"{endpoint.provider}:{endpoint.model}"
    return [
        _menu("mode", "mode", conversation.mode, _MODES),
        _menu("model", "model", model, dict.fromkeys([default.model, *models, model])),
        _menu("reasoning", "thought_level", endpoint.reasoning_effort or "default", dict.fromkeys(_EFFORTS)),
    ]


async def choose(conversation: Conversation, menu: str, value: object) -> None:
    endpoint = conversation.model.endpoint
    if menu == "mode" and (mode := next((mode for mode in MODES if mode == value), None)):
        conversation.set_mode(mode)
    elif menu == "model" and isinstance(value, str) and value.strip():
        chosen = conversation.runtime.endpoint_named(value.strip())
        await conversation.set_model(replace(chosen, reasoning_effort=endpoint.reasoning_effort))
    elif menu == "reasoning" and value in _EFFORTS:
        await conversation.set_model(replace(endpoint, reasoning_effort="" if value == "default" else str(value)))
    else:
        raise UserError(
            f"{menu!r} cannot be set to {value!r}. The options are mode ({', '.join(MODES)}), "
            f"model (a name) and reasoning ({', '.join(_EFFORTS)})."
        )


def _menu(name: str, category: str, current: str, values: Mapping[str, str | None]) -> schema.SessionConfigOptionSelect:
    options = [schema.SessionConfigSelectOption(value=v, name=v, description=text) for v, text in values.items()]
    return schema.SessionConfigOptionSelect(
        type="select", id=name, name=name.title(), category=category, current_value=current, options=options
    )
