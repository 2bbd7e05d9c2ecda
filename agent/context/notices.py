"""The one channel through which the model hears what has changed behind its back.

The system prompt never changes, so a notice joins the next request: as context on the message that opens a turn, or
as a message of its own in the middle of one.
"""


class Notices:
    def __init__(self) -> None:
        self._waiting: dict[str, str] = {}

    def __bool__(self) -> bool:
        return bool(self._waiting)

    def add(self, text: str, *, topic: str = "") -> None:
        """It replaces a waiting notice on the same `topic`, which would be stale. Empty text only withdraws that."""
        self._waiting.pop(topic or text, None)
        if text:
            self._waiting[topic or text] = text

    def take(self) -> list[str]:
        waiting, self._waiting = self._waiting, {}
        return list(waiting.values())
