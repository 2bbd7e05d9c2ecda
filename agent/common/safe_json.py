"""Reading a server's JSON, where any field may be absent or of another type."""

import json
import math
from typing import Any

_decode = json.JSONDecoder(strict=False).decode


def parsed(data: str | bytes) -> Any:
    """None for what is not JSON."""
    try:
        return _decode(data if isinstance(data, str) else data.decode("utf-8-sig", "replace"))
    except (ValueError, RecursionError):
        return None


def mapping(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def mappings(value: object) -> list[dict[str, Any]]:
    """The objects in a list. A lone object counts as a list of one."""
    return [item for item in (value if isinstance(value, list) else (value,)) if isinstance(item, dict)]


def string(value: object) -> str:
    return value if isinstance(value, str) else ""


def label(value: object) -> str:
    """An id or a code, which some servers give as a number."""
    return str(value) if type(value) is int else string(value)


def number(value: object) -> float | None:
    """A finite amount that is not negative, from a number or its text."""
    if isinstance(value, bool) or not isinstance(value, int | float | str):
        return None
    try:
        amount = float(value)
    except (ValueError, OverflowError):
        return None
    return amount if math.isfinite(amount) and 0 <= amount < 1e15 else None


def count(*values: object) -> int | None:
    """The first of `values` that is an amount."""
    return next((int(amount) for amount in map(number, values) if amount is not None), None)


def at(value: object, *path: str) -> Any:
    for key in path:
        value = mapping(value).get(key)
    return value


def repaired(text: str) -> str:
    """Join the halves of a character that came in two chunks, and replace a half that stayed alone."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def storable(value: Any) -> Any:
    """`value` as strict JSON in valid Unicode; None if it cannot be that."""
    try:
        return json.loads(repaired(json.dumps(value, ensure_ascii=False, allow_nan=False)))
    except (ValueError, RecursionError):
        return None
