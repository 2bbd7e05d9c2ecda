"""The full-screen app. It paints first, then loads the core behind the prompt, and owns the runtime's life."""

import asyncio
import gc
import shlex
import signal
from importlib import import_module
from typing import TYPE_CHECKING

from textual import events
from textual.app import App
from textual.binding import Binding

from agent.settings import Settings, load_settings
from hermes_tui import theme
from hermes_tui.opening import Opening
from hermes_tui.screens.chat.screen import ChatScreen
from hermes_tui.terminal import desktop
from hermes_tui.terminal.driver import TerminalDriver
from hermes_tui.terminal.key_order import KeyOrder

if TYPE_CHECKING:
    from agent.runtime import Runtime


class HermesApp(App[None], inherit_bindings=False):
    TITLE = "hermes-tui"
    CSS_PATH = "screens/chat/chat.tcss"  # Textual does not load a default screen's own sheet
    ENABLE_COMMAND_PALETTE = False
    BINDINGS = [Binding("ctrl+q", "quit", "Quit", show=False, priority=True, id="app.quit")]

    def __init__(self, settings: Settings, opening: Opening) -> None:
        super().__init__(driver_class=TerminalDriver)
        self.settings = settings
        self.failure: Exception | None = None  # why the app ended by itself
        self.left_session = ""  # the stored session that was open at the end
        self.chat = ChatScreen(settings, opening.options.cwd)
        if opening.prompt.strip():
            self.chat.submitted.put_nowait(opening.prompt)
        self._opening = opening
        self._life: asyncio.Task[None] | None = None
        self._key_order = KeyOrder(self, self.chat.settled)
        moved = settings.config.section("keymap")
        self._keymap = self._normalize_keymap(
            {name.lower(): ",".join(moved.items(name)).lower() for name in moved if moved.get(name)}
        )
        self.register_theme(theme.DARK)
        self.register_theme(theme.LIGHT)
        self.theme = theme.chosen(settings, self.available_themes)
        self.animation_level = "none"

    def get_default_screen(self) -> ChatScreen:
        return self.chat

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

    def on_mount(self) -> None:
        if not self.is_headless:
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                asyncio.get_running_loop().add_signal_handler(number, self._signalled, number)
            # After `fg` the terminal's screen is blank, and Textual would paint only what has changed.
            self.app_resume_signal.subscribe(self, lambda _: self.refresh(layout=True))

    def _signalled(self, number: int) -> None:
        # Ctrl+C in the user's editor reaches us too.
        if number != signal.SIGINT or (isinstance(self._driver, TerminalDriver) and self._driver.is_ours):
            self.exit(return_code=130)

    def _fatal_error(self) -> None:
        """Textual's own report prints every frame's variables, and an API key may be among them."""
        self.failure = self._exception
        self._close_messages_no_wait()

    def on_ready(self) -> None:
        self._life = asyncio.create_task(self._live())

    async def on_unmount(self) -> None:
        if self._life:
            self._life.cancel()
            await asyncio.wait([self._life])

    def copy_to_clipboard(self, text: str) -> None:
        super().copy_to_clipboard(text)  # OSC 52, which also crosses SSH
        self.run_worker(desktop.copy(text, self.settings.environ))

    async def _live(self) -> None:
        try:
            is_set_up = self.settings.endpoint or self.settings.local is not None or await self._set_up()
            while is_set_up:
                await asyncio.to_thread(import_module, "hermes_tui.screens.chat.controller")
                from agent.runtime import LocalModelError, Runtime

                if self.settings.local is not None:
                    gc.enable()  # a download can take an hour
                try:
                    async with Runtime(self.settings, self.chat.show_progress) as runtime:
                        await self._converse(runtime)
                except LocalModelError as error:
                    if self._opening.local_flag:
                        raise
                    self.chat.activity.reset()
                    is_set_up = await self._set_up(str(error))  # else a stored choice would fail at every launch
        except Exception as error:  # noqa: BLE001 (raised again once the terminal is restored)
            self.failure = error
        self.exit()

    async def _converse(self, runtime: "Runtime") -> None:
        from agent.llm.client import preload
        from hermes_tui.screens.chat.controller import Controller

        controller = Controller(self.chat, await self._opening.open(runtime))
        try:
            controller.start()
            await self.chat.wait_for_refresh()  # a resumed history is shown first
            await asyncio.to_thread(preload)
            if not gc.isenabled():
                gc.freeze()  # what start-up made lives on, so no collection need look at it again
                gc.enable()
            await asyncio.Future()
        finally:
            await controller.close()
            self.left_session = (
                shlex.quote(controller.conversation.id) if controller.conversation.history.stored else ""
            )

    async def _set_up(self, fault: str = "") -> bool:
        from hermes_tui.screens.setup import SetupScreen

        gc.enable()
        if not await self.run_worker(self.push_screen_wait(SetupScreen(self.settings, fault=fault))).wait():
            return False
        self.settings = load_settings(self.settings.environ, mode=self.settings.mode)
        if self.settings.local is None:
            self.settings.require_endpoint()
        return True
