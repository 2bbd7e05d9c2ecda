"""A failure in words for the user: the server's own message, how to mend it, and never a key."""

from urllib.parse import urlsplit

from agent.common.text import one_line
from agent.configuration.endpoints import KNOWN_PROVIDERS, Endpoint, same_server
from agent.llm.base import ContextOverflow, Declined, ModelError, Unavailable
from agent.llm.failure import Failure, Refusal


def address(url: str) -> str:
    """`url` without the parts that can hold a secret."""
    parts = urlsplit(url)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2], query="", fragment="").geturl()


def reason(failure: Failure, endpoint: Endpoint, limit: int = 200) -> str:
    said = failure.message
    for secret in (endpoint.api_key, urlsplit(endpoint.base_url).password or "", *endpoint.extra_headers.values()):
        if len(secret := secret.removeprefix("Bearer ")) >= 6:  # a shorter one is a placeholder such as "none"
            said = said.replace(secret, "[key]")
    return one_line(f"HTTP {failure.status}: {said}" if failure.status else said, limit)


def error_for(failure: Failure, endpoint: Endpoint) -> ModelError:
    said = reason(failure, endpoint, 600).rstrip(".")
    text = f"The request to {address(endpoint.base_url)} failed: {said}. {_advice(failure, endpoint)}"
    if isinstance(failure, Refusal):
        return Declined(text)
    if failure.is_overflow:
        return ContextOverflow(text)
    if failure.attempts > 1 or failure.is_unpaid:
        return Unavailable(text, reason(failure, endpoint))
    return ModelError(text)


def _advice(failure: Failure, endpoint: Endpoint) -> str:
    if failure.advice:
        return failure.advice
    if failure.is_overflow:
        return "The conversation does not fit the model's context window: use /compact, /new or a larger model."
    if failure.is_unpaid:
        return "Add credit to the account, or choose another provider with /model."
    if failure.status in (401, 403) or failure.mentions("api.?key"):
        problem = "Check the API key and what it may use" if endpoint.api_key else "No API key is set for this server"
        known = (name for url, name in KNOWN_PROVIDERS.values() if same_server(url, endpoint.base_url))
        variable = next(known, "OPENAI_API_KEY beside OPENAI_BASE_URL")
        return f"{problem}: set {variable}, or api_key or key_env in config.yaml."
    if failure.mentions("reasoning_effort"):
        return "This model needs the Responses API to use tools: set api_mode: responses, or choose another model."
    if failure.mentions("not support (tool|function)|support tool use|--jinja|enable-auto-tool-choice"):
        return "Turn tool calling on in the server, or choose a model that calls tools with /model."
    if failure.mentions(r"\brs_\w+"):
        return "The server no longer knows part of this conversation's reasoning: use /compact or /new."
    if failure.status in (404, 405) or failure.mentions("model_not_found|(invalid|unknown|valid) model"):
        return f"Check the model's name ({endpoint.model}) and the address, which usually ends in /v1."
    if failure.retry_after:
        return f"The server asks for a wait of {failure.retry_after:,.0f} s. Try again then, or switch with /model."
    if failure.attempts > 1:
        return "Try again in a while, or choose another model with /model."
    return "Run `hermes-tui doctor` to check the endpoint, or choose another model with /model."
