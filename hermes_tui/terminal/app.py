"""Textual's `App`, with the fixes that need its private parts."""

import asyncio
import signal
from collections.abc import Awaitable, Callable, Mapping

from rich.console import RenderableType
from textual import events
from textual.app import App
from textual.screen import Screen

from hermes_tui.terminal.driver import TerminalDriver
from hermes_tui.terminal.key_order import KeyOrder


class TerminalApp(App[None], inherit_bindings=False):
    def __init__(self, keymap: Mapping[str, str], settled: Callable[[], Awaitable[None]]) -> None:
        """`settled` returns when the work that keys have begun no longer changes where keys should go."""
        super().__init__(driver_class=TerminalDriver)
        self.failure: Exception | None = None  # why the app ended by itself
        self._is_laid_out = False
        self._key_order = KeyOrder(self, settled)
        self._keymap = self._normalize_keymap(keymap)

    def start_with_theme(self, name: str) -> None:
        """Setting `theme` alone would have every style sheet parsed and applied twice before the first paint."""
        self.theme = name
        self._next_callbacks.clear()
        self.stylesheet.set_variables(self.get_css_variables())

    @property
    def has_keys_on_their_way(self) -> bool:
        return self._key_order.is_busy or bool(self.message_queue_size)

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.MouseDown) and not event.is_forwarded:
            pressed, _ = self.screen.get_widget_and_offset_at(event.x, event.y)
            if pressed and not pressed.is_attached:
                return  # it is still painted, but has been removed; Textual would crash selecting its text
        if not isinstance(event, events.Key | events.Paste) or event.is_forwarded:
            await super().on_event(event)
        elif self._key_order.admit(event):
            await super().on_event(event)
            self._key_order.delivered(event)

    async def _check_bindings(self, key: str, priority: bool = False) -> bool:
        """For each key, Textual copies every binding, only to find that none has priority."""
        nodes = (self.focused or self.screen).ancestors_with_self
        could_win = any(each.priority for node in nodes for each in node._bindings.key_to_bindings.get(key, ()))
        was_moved = any(key in keys.split(",") for keys in self._keymap.values())
        return (could_win or was_moved or not priority) and await super()._check_bindings(key, priority)

    def on_mount(self) -> None:
        if not self.is_headless:
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                asyncio.get_running_loop().add_signal_handler(number, self._signalled, number)
            # After `fg` the terminal's screen is blank, and Textual would paint only what has changed.
            self.app_resume_signal.subscribe(self, lambda _: self.refresh(layout=True))

    def _signalled(self, number: int) -> None:
        # Ctrl+C in the user's editor reaches us too.
        if number != signal.SIGINT or (isinstance(self._driver, TerminalDriver) and not self._driver.is_lent):
            self.exit(return_code=130)

    def on_ready(self) -> None:
        self.screen.refresh()  # the first frame that is sent

    def _display(self, screen: Screen[object], renderable: RenderableType | None) -> None:
        """Textual would send the whole screen three times while its widgets find their sizes."""
        self._is_laid_out = self._is_laid_out or (self._dom_ready and not screen._layout_required)
        super()._display(screen, renderable if self._is_laid_out else None)

    def _begin_update(self) -> None:
        """Textual writes a frame's two marks by themselves, and each write wakes the terminal."""
        if isinstance(self._driver, TerminalDriver):
            self._driver.is_in_frame = self._sync_available

    def _end_update(self) -> None:
        if isinstance(self._driver, TerminalDriver):
            self._driver.is_in_frame = False

    def _fatal_error(self) -> None:
        """Textual's own report prints every frame's variables, and an API key may be among them."""
        self.failure = self._exception
        self._close_messages_no_wait()

    async def _shutdown(self) -> None:
        await self._key_order.close()
        await super()._shutdown()
