"""One failed attempt at a request: what the server said, and whether another attempt can help."""

import re
import time
from collections.abc import Mapping

from agent.common import safe_json

ATTEMPTS = 5
_NO_MONEY = {"insufficient_quota", "billing_hard_limit_reached", "exceeded_current_quota_error"}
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
        stated = next((int(code) for code in codes if re.fullmatch("[45][0-9][0-9]", code)), 0)
        failure = cls(_words(body)[:4000] or next(filter(None, codes), "no reason was given"), status or stated)
        failure.codes = tuple(filter(None, codes))
        failure.param = safe_json.string(error.get("param"))
        failure.retry_after = _retry_after(headers or {})
        failure._window = safe_json.count(error.get("n_ctx"))
        return failure

    def mentions(self, pattern: str) -> bool:
        return bool(re.search(pattern, " ".join((self.message, self.param, *self.codes)), re.IGNORECASE))

    @property
    def is_overflow(self) -> bool:
        if self.status == 413:  # also when one request is above a per-minute allowance: only shrinking helps
            return True
        return self.status != 429 and not self.mentions(_THROTTLED) and self.mentions(_OVERFLOW)

    @property
    def window(self) -> int | None:
        """The limit that an overflow error states."""
        found = re.search(_STATED_WINDOW, self.message, re.IGNORECASE)
        return self._window or (int((found[1] or found[2]).replace(",", "")) if found else None)

    @property
    def is_unpaid(self) -> bool:
        return bool(_NO_MONEY.intersection(self.codes)) or (self.status == 402 and self.retry_after is None)

    @property
    def attempts(self) -> int:
        """How many attempts a request that fails like this gets."""
        if self._attempts is not None:
            return self._attempts
        if self.is_unpaid or self.is_overflow or self.status in (501, 505):
            return 1
        if not self.status:
            return 1 if _NO_RETRY.intersection(self.codes) else ATTEMPTS
        return ATTEMPTS if self.status in (402, 408, 409, 425, 429) or self.status >= 500 else 1


class BrokenConnection(Failure):
    """The connection was made, and then lost."""


def _words(value: object, depth: int = 0) -> str:
    if depth > 6:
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


def _retry_after(headers: Mapping[str, str]) -> float | None:
    if (milliseconds := safe_json.number(headers.get("retry-after-ms"))) is not None:
        return milliseconds / 1000
    if (seconds := safe_json.number(value := headers.get("retry-after", ""))) is not None or not value:
        return seconds
    from email.utils import parsedate_to_datetime

    try:
        return max(0, parsedate_to_datetime(value).timestamp() - time.time())
    except (ValueError, OverflowError):
        return None
