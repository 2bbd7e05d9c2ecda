"""Keeps keys in step with what earlier keys did.

Textual hands each key to the focused widget at once, but runs its binding only after it has bubbled up. When keys
come in a burst (a fast typist, a slow link), those after F2 or Ctrl+S would land in the widget that is being left.
A priority binding has the opposite fault: it runs at once, ahead of the text that the widget has yet to take in.
"""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress

from textual import events
from textual.app import App
from textual.message_pump import MessagePump

PATIENCE_SECONDS = 2.0  # from a key's arrival; whatever it began, later keys are held no longer


class KeyOrder:
    def __init__(self, app: App[None], settled: Callable[[], Awaitable[None]]) -> None:
        """`settled` returns when the work that keys have begun no longer changes where keys should go."""
        self._app = app
        self._settled = settled
        self._held: deque[events.Event] = deque()
        self._released: events.Event | None = None
        self._typed_into: MessagePump | None = None
        self._waiting: asyncio.Task[None] | None = None
        self._is_first = True
        self._closed = False

    @property
    def is_busy(self) -> bool:
        return bool(self._held or self._released or self._waiting)

    def admit(self, event: events.Key | events.Paste) -> bool:
        """Whether to deliver the event now. If not, it is posted to the app again in its turn."""
        if self._closed:
            return False
        if event is not self._released and (self._waiting or self._released):
            self._held.append(event)
            return False
        is_first, self._is_first, self._released = self._is_first, False, None
        if is_first and not self._app.focused:  # typed while the app was starting; the prompt is about to get the focus
            self._held.appendleft(event)
            self._waiting = asyncio.create_task(self._wait([]))
            return False
        if self._typed_into and self._typed_into.message_queue_size and not self._is_text(event):
            self._held.appendleft(event)
            self._waiting, self._typed_into = asyncio.create_task(self._wait([self._typed_into])), None
            return False
        return True

    def delivered(self, event: events.Key | events.Paste) -> None:
        focused = self._app.focused
        self._typed_into = focused if self._is_text(event) else None
        if self._typed_into:
            self._release()
        elif not self._closed:
            self._waiting = asyncio.create_task(self._wait([*(focused or self._app.screen).ancestors_with_self]))

    async def close(self) -> None:
        """Call it before the app's screens are taken down."""
        self._closed = True
        if self._waiting:
            self._waiting.cancel()
            await asyncio.wait([self._waiting])
            self._waiting = None

    def _is_text(self, event: events.Key | events.Paste) -> bool:
        focused = self._app.focused
        character = event.character if isinstance(event, events.Key) and event.is_printable else None
        return bool(focused and character and focused.check_consume_key(character, character))

    async def _wait(self, path: list[MessagePump]) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(PATIENCE_SECONDS):
                for node in path:
                    await _caught_up(node)
                await self._settled()
                for node in (self._app.screen, self._app):  # a new screen takes its focus through these
                    await _caught_up(node)
        self._waiting = None
        self._release()

    def _release(self) -> None:
        if self._held:
            self._released = self._held.popleft()
            self._app.post_message(self._released)


class _Reached(asyncio.Future[None]):
    def mark(self) -> None:
        """Textual reads a callback's signature, which is slow. For a method, it does so only once."""
        self.set_result(None)


async def _caught_up(node: MessagePump) -> None:
    """Returns when a widget has handled all that it has been sent, or has closed."""
    reached = _Reached()
    if node._task and node.post_message(events.Callback(reached.mark)):
        await asyncio.wait([reached, node._task], return_when=asyncio.FIRST_COMPLETED)
