"""Notices a model that goes round in circles: one call fails in one way, with nothing new achieved in between."""

import json
import re
from collections import Counter

from agent.llm.base import ModelError
from agent.messages import Outcome, ToolCall

WARN_AT = 3
STOP_AT = 5
_CHANGING = re.compile(r"0x[0-9a-f]+|\b\d+[.:][\d.:]+|proc_\w+")  # times, addresses and names differ in every run


class Repeats:
    def __init__(self) -> None:
        self._worked: set[int] = set()
        self._failures: Counter[tuple[str, int]] = Counter()
        self._counted: set[int] = set()  # in this reply, which the model wrote before it saw any of its results

    def note(self, call: ToolCall, outcome: Outcome, display: str) -> str:
        """Returns a warning for the model, when one is due."""
        attempt = hash((call.name, json.dumps(call.parsed(), sort_keys=True), _CHANGING.sub("", display)))
        if outcome == "ok":
            if attempt not in self._worked:  # such as an edit, after which a test is worth running again
                self._worked.add(attempt)
                self._failures.clear()
            return ""
        if attempt not in self._counted:
            self._counted.add(attempt)
            self._failures[call.name, attempt] += 1
        if (count := self._failures[call.name, attempt]) < WARN_AT:
            return ""
        return (
            f"You have repeated this same call {count} times, and it failed the same way each time. Try another "
            f"approach, or tell the user what is in the way. At {STOP_AT} the turn is stopped."
        )

    def end_reply(self) -> None:
        """Raises `ModelError` when the warnings have not helped."""
        self._counted.clear()
        for (name, _), count in self._failures.items():
            if count >= STOP_AT:
                raise ModelError(
                    f"Stopped: the model repeated one failing {name} call {count} times. "
                    "Tell it what to do instead, or try another model."
                )
