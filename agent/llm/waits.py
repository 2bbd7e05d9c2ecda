"""How long a provider asks us to wait, wherever it says so."""

import json
import re
import time
from collections.abc import Mapping

from agent.common import safe_json

_SECONDS = {"ms": 0.001, "mi": 60, "m": 60, "s": 1, "h": 3600, "d": 86_400}  # by a unit's first letters
_AMOUNT = r"(\d{1,9}(?:\.\d+)?) ?(ms|milliseconds?|minutes?|mins?|m|seconds?|secs?|s|hours?|h|days?)(?![a-z])"
# Gemini's `retryDelay: "37s"`, and the sentences of OpenAI, Groq and Azure. Gateways quote them, with backslashes.
_DURATION = rf"(?:retry_?delay\W{{1,9}}|(?:try again|retry|wait|resets?) (?:in |after |for )?)((?:{_AMOUNT} ?)+)"
_PLAIN_SECONDS = r"(?:retry.?after(?:_seconds)?|resets_in_seconds)\W{1,9}(\d{1,9}(?:\.\d+)?)"


def stated_wait(body: object, headers: Mapping[str, str]) -> float | None:
    """In seconds, from the standard headers or else from the error's body."""
    if (milliseconds := safe_json.number(headers.get("retry-after-ms"))) is not None:
        return milliseconds / 1000
    if value := headers.get("retry-after"):
        seconds = safe_json.number(value)
        return _until_date(value) if seconds is None else seconds
    text = json.dumps(safe_json.storable(body)).lower()
    if durations := re.findall(_DURATION, text):
        return max(_duration(found[0]) for found in durations)
    if found := re.search(_PLAIN_SECONDS, text):
        return float(found[1])
    if found := re.search(r"x-ratelimit-reset\W{1,9}(\d{13})\b", text):  # OpenRouter: milliseconds since 1970
        return max(0, int(found[1]) / 1000 - time.time())
    return _until_refill(headers)


def _duration(text: str) -> float:
    """From `1m20.5s`, `250ms` or `20 seconds`."""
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
