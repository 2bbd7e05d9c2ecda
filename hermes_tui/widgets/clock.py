"""Time as the widgets show it."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

TICK_SECONDS = 0.125
_SPINNER = "⠋⠙⠸⠴⠦⠇"
_seconds_back = 0.0


def now() -> float:
    return time.monotonic() - _seconds_back


@contextmanager
def turned_back(seconds: float) -> Iterator[None]:
    """For drawing what happened earlier, so that its timers count from then. Await nothing inside it."""
    global _seconds_back
    _seconds_back = seconds
    try:
        yield
    finally:
        _seconds_back = 0.0


def spinner() -> str:
    return _SPINNER[int(now() / TICK_SECONDS) % len(_SPINNER)]


def elapsed(seconds: float, *, exact: bool = False) -> str:
    if seconds >= 60:
        return f"{int(seconds // 60)}m {int(seconds % 60):02}s"
    return f"{seconds:.1f}s" if exact else f"{int(seconds)}s"


class Ticker:
    """Calls `tick` for as long as it returns True, so that nothing runs while the app is idle."""

    def __init__(self, tick: Callable[[], bool]) -> None:
        self.seconds = TICK_SECONDS
        self._tick = tick
        self._next: asyncio.TimerHandle | None = None

    def wake(self) -> None:
        self._next = self._next or asyncio.get_running_loop().call_later(self.seconds, self._fire)

    def stop(self) -> None:
        if self._next:
            self._next.cancel()
        self._next = None

    def _fire(self) -> None:
        self._next = None
        if self._tick():
            self.wake()
