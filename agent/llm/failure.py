"""One failed attempt at a request: what the server said, whether another can help, and how long to wait for it."""

import json
import re
import time
from collections.abc import Mapping

from agent.common import safe_json

ATTEMPTS = 5
PATIENT_ATTEMPTS = 8  # whose waits come to about a minute, the period of most rate limits
_NO_MONEY = {"insufficient_quota", "billing_hard_limit_reached", "exceeded_current_quota_error"}
_SPENT = (
    r"credit.balance.(is too low|exhausted)|reached your (specified )?(workspace )?API usage limits"
    r"|(spend|usage)_limit_(exceeded|reached)"
)
_REJECTED_CALL = (
    r"malformed_function_call|unexpected_tool_call|schema_enforcement_failed|tool_use_failed|output_parse_failed"
    r"|tool call validation failed|failed to call a function|error parsing tool call"
)
_NO_RETRY = {"invalid_request_error", "authentication_error", "permission_error", "invalid_api_key", "invalid_prompt"}
_THROTTLED = r"rate.?limit|too many requests|throttl|per minute"
_OVERFLOW = (
    r"context_length_exceeded|exceed_context_size|request_too_large|maximum context length|maximum prompt length"
    r"|exceeds? (the )?(configured limit|context (window|limit)|available context)|maximum allowed input length"
    r"|(prompt|input) (is )?too long|input token count.{0,30}exceeds|exceeded model token limit|too many tokens"
    r"|reduce the length of the messages|(greater|longer) than the (model's )?context length|context length of only"
    r"|n_keep.{0,20}>= n_ctx|context size has been exceeded|context window exceeds"
)
_STATED_WINDOW = (
    r"(?:maximum (?:context|prompt) length is|configured limit of|maximum allowed input length of|length of only"
    r"|tokens >|context limit: \d+ \+ \d+ >|tokens allowed|token limit:|n_ctx:?|available context size)"
    r" \(?(\d[\d,]{2,9})|model with (\d{3,9}) maximum context"
)
_SECONDS = {"ms": 0.001, "mi": 60, "m": 60, "s": 1, "h": 3600, "d": 86_400}  # by a unit's first letters
_AMOUNT = r"(\d{1,9}(?:\.\d+)?) ?(ms|milliseconds?|minutes?|mins?|m|seconds?|secs?|s|hours?|h|days?)(?![a-z])"
# Gemini's `retryDelay: "37s"`, and the sentences of OpenAI, Groq and Azure. Gateways quote them, with backslashes.
_DURATION = rf"(?:retry_?delay\W{{1,9}}|(?:try again|retry|wait|resets?) (?:in |after |for )?)((?:{_AMOUNT} ?)+)"
_PLAIN_NUMBER = r"(?:retry.?(?:after|delay)|resets_in)(?:[\W_]{0,9}(?:seconds|(ms)))?\W{1,9}(\d{1,9}(?:\.\d+)?)"


class Failure(Exception):
    def __init__(
        self, message: str, status: int = 0, *, advice: str = "", attempts: int | None = None, cure: str = ""
    ) -> None:
        super().__init__(message)
        self.message = message
        self.status = status  # 0: there was no HTTP error, and no error in the stream that gave a status
        self.advice = advice or cure  # `cure` is its name in an earlier release
        self.codes: tuple[str, ...] = ()  # the error's code and type
        self.param = ""
        self.retry_after: float | None = None
        self._attempts = attempts
        self._window: int | None = None

    @classmethod
    def from_body(cls, body: object, status: int = 0, headers: Mapping[str, str] | None = None) -> "Failure":
        """From an error's JSON, in any provider's shape, or from its text."""
        outer = next(iter(safe_json.mappings(body)), {})
        error = safe_json.mapping(outer.get("error")) or outer
        codes = [safe_json.label(error.get(key)).lower() for key in ("code", "type", "status")]
        codes.append(safe_json.string(safe_json.at(error, "details", "error_code")))
        stated = next((int(code) for code in codes if re.fullmatch("[45][0-9][0-9]", code)), 0)
        failure = cls(_words(body)[:4000] or next(filter(None, codes), "no reason was given"), status or stated)
        failure.codes = tuple(filter(None, codes))
        failure.param = safe_json.string(error.get("param"))
        failure.retry_after = stated_wait(body, headers or {})
        failure._window = safe_json.count(error.get("n_ctx"))
        return failure

    def mentions(self, pattern: str) -> bool:
        return bool(re.search(pattern, " ".join((self.message, self.param, *self.codes)), re.IGNORECASE))

    def number(self, pattern: str) -> int:
        """The number in whichever group of `pattern` matches the message; 0 if none does."""
        found = re.search(pattern, self.message, re.IGNORECASE)
        digits = next(filter(None, found.groups()), "") if found else ""
        return safe_json.count(digits.replace(",", "")) or 0

    @property
    def blames_request(self) -> bool:
        """Whether the request's form may be the cause. Chat templates that object come back as 500."""
        in_stream = not self.status and "invalid_request_error" in self.codes
        refused = in_stream or self.status in (400, 404, 415, 422, 500)
        return refused and not (self.is_overflow or self.mentions(_REJECTED_CALL))

    @property
    def is_overflow(self) -> bool:
        if self.status == 413:  # also when one request is above a per-minute allowance: only shrinking helps
            return True
        return self.status != 429 and not self.mentions(_THROTTLED) and self.mentions(_OVERFLOW)

    @property
    def window(self) -> int | None:
        """The limit that an overflow error states."""
        return self._window or self.number(_STATED_WINDOW) or None

    @property
    def is_unpaid(self) -> bool:
        if _NO_MONEY.intersection(self.codes):
            return True
        return self.retry_after is None and (self.status == 402 or self.mentions(_SPENT))

    @property
    def attempts(self) -> int:
        """How many attempts a request that fails like this gets."""
        if self._attempts is not None:
            return self._attempts
        if self.is_unpaid or self.is_overflow or self.status in (501, 505):
            return 1
        if self.mentions(_REJECTED_CALL):  # the model's slip, though it comes as a 400
            return ATTEMPTS
        busy = self.status in (429, 529) or (not 400 <= self.status < 500 and self.mentions(f"overload|{_THROTTLED}"))
        if busy and (self.retry_after or 0) < 10:
            return PATIENT_ATTEMPTS
        if not self.status:
            return 1 if _NO_RETRY.intersection(self.codes) else ATTEMPTS
        return ATTEMPTS if self.status in (402, 408, 409, 425, 429) or self.status >= 500 else 1


class BrokenConnection(Failure):
    """The connection was made, and then lost."""


class Refusal(Failure):
    """The provider stopped the reply on grounds of its policy."""

    def __init__(self, explanation: str) -> None:
        advice = "Reword the request, go back with /rewind, or choose another model with /model."
        said = safe_json.repaired(explanation) or "no reason was given"
        super().__init__(f"the model declined to answer: {said}", advice=advice, attempts=1)


def is_rejected_call(finish_reason: str) -> bool:
    """Whether a reply ended because the provider could not accept the tool call that the model wrote."""
    return bool(re.search(_REJECTED_CALL, finish_reason, re.IGNORECASE))


def _words(value: object, depth: int = 0) -> str:
    if depth > 6 or not value:
        return ""
    if isinstance(value, str):
        if isinstance(inner := safe_json.parsed(value), dict | list):  # gateways quote the upstream's whole body
            return _words(inner, depth + 1)
        return safe_json.repaired(_without_markup(value[:20_000]))
    if isinstance(value, list):
        return "; ".join(filter(None, (_words(item, depth + 1) for item in value[:5])))
    fields = safe_json.mapping(value)
    said = next(filter(None, (_words(fields.get(key), depth + 1) for key in ("error", "message", "detail", "msg"))), "")
    if isinstance(place := fields.get("loc"), list):
        said = f"{_words('.'.join(map(safe_json.label, place)))}: {said or _words(fields.get('type'), depth + 1)}"
    upstream = _words(safe_json.at(fields, "metadata", "raw"), depth + 1)
    return f"{said}: {upstream}" if upstream else said


def _without_markup(text: str) -> str:
    if not text.lstrip().startswith("<"):
        return text.strip()
    from html import unescape

    title = re.search("<title>([^<]+)", text, re.IGNORECASE)
    return " ".join(unescape(title[1] if title else re.sub("<[^<>]*>", " ", text)).split())


def stated_wait(body: object, headers: Mapping[str, str]) -> float | None:
    """How many seconds the provider asks us to wait, in the standard headers or else in the error's body."""
    if (milliseconds := safe_json.number(headers.get("retry-after-ms"))) is not None:
        return milliseconds / 1000
    if value := headers.get("retry-after"):
        seconds = safe_json.number(value)
        return _until_date(value) if seconds is None else seconds
    text = json.dumps(safe_json.storable(body)).lower()
    if durations := re.findall(_DURATION, text):
        return max(_duration(found[0]) for found in durations)
    if found := re.search(_PLAIN_NUMBER, text):
        return float(found[2]) / (1000 if found[1] else 1)
    if found := re.search(r"x-ratelimit-reset\W{1,9}(\d{13})\b", text):  # OpenRouter: milliseconds since 1970
        return max(0, int(found[1]) / 1000 - time.time())
    return _until_refill(headers)


def _duration(text: str) -> float:
    """The seconds in `1m20.5s`, `250ms` or `20 seconds`."""
    parts = re.findall(_AMOUNT, text.replace("millisecond", "ms").replace("mss", "ms"))
    return sum(float(amount) * _SECONDS.get(unit[:2], _SECONDS[unit[0]]) for amount, unit in parts)


def _until_refill(headers: Mapping[str, str]) -> float | None:
    """OpenAI and Groq say on every answer when each allowance is full again. It counts only for one that is spent."""
    spent = [kind for kind in ("requests", "tokens") if headers.get(f"x-ratelimit-remaining-{kind}") == "0"]
    return max((_duration(headers.get(f"x-ratelimit-reset-{kind}", "")) for kind in spent), default=None)


def _until_date(date: str) -> float | None:
    from email.utils import parsedate_to_datetime

    try:
        return max(0, parsedate_to_datetime(date).timestamp() - time.time())
    except (ValueError, OverflowError):
        return None
