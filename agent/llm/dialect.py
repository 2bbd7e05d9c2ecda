"""What one endpoint accepts: a first guess from its host and model, corrected by the errors that it returns."""

import re
from dataclasses import dataclass
from typing import Literal
from urllib.parse import urlsplit

from agent.configuration.endpoints import Endpoint
from agent.messages import Image


@dataclass(frozen=True)
class Dialect:
    origin: str  # marks this endpoint's replies, since reasoning and signatures go back only to their maker
    responses: bool = False
    effort: str = ""
    cap_key: str = "max_tokens"
    cache_key: str = ""  # the body's key for the session's id
    cache_marks: Literal["", "request", "messages"] = ""
    free_tool_choice: bool = False  # `tool_choice: "none"` is documented to keep the cache
    reasoning: Literal["own", "always", "never"] = "own"
    signatures: bool = False  # every reply's first call needs a thought signature
    short_ids: bool = False
    alternate: bool = False  # user and assistant must take turns
    no_text: str | None = None  # the content of a reply that has only calls
    images: bool = True
    summaries: bool = True  # of reasoning, in the Responses API
    refused: frozenset[str] = frozenset()  # optional keys of the body
    anthropic: bool = False  # the Messages API
    thinking: Literal["budget", "adaptive", "always"] = "adaptive"  # always: adaptive, also when no effort is set
    binds_thinking: bool = False  # a thinking block is valid only after the very messages that it followed
    stale_replies: frozenset[int] = frozenset()  # replies whose reasoning was refused, by `fitting.reply_key`
    item_ids: bool = True  # on reasoning items, in the Responses API
    output_limit: int = 0  # the largest cap that the model takes; 0 here and below: no limit is known
    affordable: int = 0  # the cap that the account's credit allows
    max_tools: int = 0
    plain_schemas: bool = False  # every tool needs `schemas.plain`
    plain_tools: frozenset[str] = frozenset()  # the names of single tools that need it
    refused_tools: frozenset[str] = frozenset()
    image_side: int = 0  # in pixels
    heavy_images: frozenset[Image] = frozenset()  # to be sent in fewer bytes
    refused_images: frozenset[Image] = frozenset()

    def cap(self, wanted: int) -> int:
        """The cap on a reply to send when `wanted` is asked for. 0 is none."""
        return min(filter(None, (wanted, self.affordable, wanted and self.output_limit)), default=0)


def first_guess(endpoint: Endpoint) -> Dialect:
    def hosted_by(*domains: str) -> bool:
        return any(f".{endpoint.host}".endswith(f".{domain}") for domain in domains)

    model = endpoint.model.lower()
    openai, router = hosted_by("api.openai.com"), hosted_by("openrouter.ai")
    kimi, mistral = hosted_by("moonshot.ai", "moonshot.cn", "kimi.com"), hosted_by("mistral.ai")
    mistral_model = mistral or (not router and bool(re.search("(mi|mini|magi|dev|code)stral|mixtral", model)))
    claude, at_anthropic = "claude" in model, hosted_by("anthropic.com")
    marked = claude and not at_anthropic
    auto_messages = endpoint.api_mode == "auto" and (at_anthropic or endpoint.provider == "anthropic")
    anthropic = auto_messages or endpoint.api_mode == "anthropic_messages"
    thinks = kimi or hosted_by("deepseek.com")
    return Dialect(
        origin=f"{urlsplit(endpoint.base_url).netloc.rpartition('@')[2]}/{endpoint.model}",
        responses=endpoint.api_mode == "responses" or (endpoint.api_mode == "auto" and openai),
        effort=endpoint.reasoning_effort,
        cap_key="max_completion_tokens" if openai or hosted_by("openai.azure.com") else "max_tokens",
        cache_key="session_id" if router else "prompt_cache_key" if openai or mistral else "",
        cache_marks="" if not marked else "request" if router else "messages",
        free_tool_choice=openai or kimi,
        reasoning="always" if thinks else "never" if mistral or hosted_by("cerebras.ai") else "own",
        signatures=hosted_by("generativelanguage.googleapis.com"),
        short_ids=mistral_model,
        alternate=mistral_model,
        anthropic=anthropic,
        thinking=_thinking_style(model),
        binds_thinking=claude or anthropic,
        max_tools=128 if openai or hosted_by("openai.azure.com", "groq.com") else 0,
        plain_schemas="gemini" in model or hosted_by("generativelanguage.googleapis.com"),
        image_side=8000 if claude or anthropic else 0,
    )


def _thinking_style(model: str) -> Literal["budget", "adaptive", "always"]:
    """By Claude's version, as in `claude-opus-4-6` or `claude-3.7-sonnet`. A wrong guess is corrected."""
    if not (found := re.search(r"claude\D*(\d)(?:[-.](\d)\b)?", model)):
        return "adaptive"
    version = (int(found[1]), int(found[2] or 0))
    if version < (4, 6):
        return "budget"
    return "adaptive" if version < (5, 0) else "always"
