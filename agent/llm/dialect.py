"""What one endpoint accepts: a first guess from its host and model, corrected by the errors that it returns."""

import re
from dataclasses import dataclass, replace
from typing import Literal
from urllib.parse import urlsplit

from agent.configuration.endpoints import Endpoint
from agent.llm.failure import Failure

_OPTIONAL_KEYS = ("stream_options", "prompt_cache_key", "session_id", "cache_control", "tool_choice", "include")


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


def first_guess(endpoint: Endpoint) -> Dialect:
    def hosted_by(*domains: str) -> bool:
        return any(f".{endpoint.host}".endswith(f".{domain}") for domain in domains)

    model = endpoint.model.lower()
    openai, router = hosted_by("api.openai.com"), hosted_by("openrouter.ai")
    kimi, mistral = hosted_by("moonshot.ai", "moonshot.cn", "kimi.com"), hosted_by("mistral.ai")
    mistral_model = mistral or (not router and bool(re.search("(mi|mini|magi|dev|code)stral|mixtral", model)))
    marked = "claude" in model and not hosted_by("anthropic.com")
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
    )


def corrections(dialect: Dialect, failure: Failure) -> list[Dialect]:
    """The changes that the error asks for, likeliest first. One that leaves the request as it was is of no use."""
    if failure.status not in (400, 404, 415, 422, 500):  # chat templates that object come back as 500
        return []
    says, found = failure.mentions, []
    found += [replace(dialect, refused=dialect.refused | {key}) for key in _OPTIONAL_KEYS if says(rf"\b{key}\b")]
    if says("max_(completion_)?tokens") and says("unsupported|not supported|extra|unknown|unrecognized"):
        other = "max_tokens" if dialect.cap_key != "max_tokens" else "max_completion_tokens"
        found.append(replace(dialect, cap_key=other))
    if says("reasoning[_.]effort"):
        found += [replace(dialect, effort=effort) for effort in (("",) if dialect.responses else ("none", ""))]
    elif says("reasoning.summar"):
        found.append(replace(dialect, summaries=False))
    elif says("thought.?signature"):
        found += [replace(dialect, signatures=True), replace(dialect, reasoning="never")]
    elif says("reasoning|encrypted.content|extra_content|signature"):
        needed = says("missing|passed back|required") and not dialect.responses
        found.append(replace(dialect, reasoning="always" if needed else "never"))
    if says(r"invalid_function_call|\b3280\b|tool.?call.?ids? (was|should|must)|tool_(use|calls\S*)\.id"):
        found.append(replace(dialect, short_ids=True))
    if says(r"alternat(e\b|ing)|(unexpected|expected last) role|message_order|successive|after (role )?.?tool"):
        found.append(replace(dialect, alternate=True))
    if says(r"image|\bvision|multi.?modal"):
        found.append(replace(dialect, images=False))
    if says(r"\bcontent\b") and says(r"null|none|nil|string|required|missing"):
        found.append(replace(dialect, no_text=""))
    return found


def losses(before: Dialect, after: Dialect) -> list[str]:
    """What the user should know of a correction."""
    told = []
    if before.effort != after.effort and after.effort == "none":
        told.append("Reasoning is off: this model refuses it beside tools. Set api_mode: responses to have both.")
    elif before.effort != after.effort:
        told.append("This model refuses reasoning_effort, so it is not sent.")
    if before.images and not after.images:
        told.append("The endpoint refused an image, so images are left out. Choose a vision model with /model.")
    return told
