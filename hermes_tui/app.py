"""The full-screen app. It paints first, then loads the core behind the prompt, and owns the runtime's life."""

import asyncio
import shlex
from contextlib import AsyncExitStack
from dataclasses import replace
from importlib import import_module
from typing import TYPE_CHECKING

from textual.binding import Binding

from agent.settings import Settings, load_settings
from hermes_tui import compile_cache, garbage, theme
from hermes_tui.opening import Opening
from hermes_tui.screens.chat.screen import ChatScreen
from hermes_tui.terminal import desktop
from hermes_tui.terminal.app import TerminalApp

if TYPE_CHECKING:
    from agent.runtime import Runtime
    from hermes_tui.screens.chat.controller import ChatController


class HermesApp(TerminalApp, inherit_bindings=False):
    TITLE = "hermes-tui"
    CSS_PATH = "screens/chat/chat.tcss"  # Textual does not load a default screen's own sheet
    ENABLE_COMMAND_PALETTE = False
    BINDINGS = [Binding("ctrl+q", "quit", "Quit", show=False, priority=True, id="app.quit")]

    def __init__(self, settings: Settings, opening: Opening) -> None:
        moved = settings.config.section("keymap")
        keymap = {name.lower(): ",".join(moved.items(name)).lower() for name in moved if moved.get(name)}
        super().__init__(keymap, lambda: self.chat.settled())
        self.settings = settings
        self.left_session = ""  # the stored session that was open at the end
        self.farewells: list[str] = []  # to print once the terminal is restored
        self.detached: asyncio.Task[None] | None = None  # the sessions' life, where it goes on after the app's
        self.chat = ChatScreen(settings, opening.options.cwd)
        if opening.prompt.strip():
            self.chat.submitted.put_nowait(opening.prompt)
        self._opening = opening
        self._controller: ChatController | None = None
        self._ended = asyncio.Event()
        self._life: asyncio.Task[None] | None = None
        self.register_theme(theme.DARK)
        self.register_theme(theme.LIGHT)
        self.start_with_theme(theme.chosen(settings, self.available_themes))
        self.animation_level = "none"

    def get_default_screen(self) -> ChatScreen:
        return self.chat

    def on_ready(self) -> None:
        self.call_after_refresh(self._begin_life)  # loading the core would slow the first paint

    def _begin_life(self) -> None:
        self._life = asyncio.create_task(self._live())

    async def on_unmount(self) -> None:
        if self._controller and self._controller.detaching:
            self.detached = self._life
            self._say_how_to_return(self._controller)
            self._ended.set()
        elif self._life:
            self._life.cancel()
            await asyncio.wait([self._life])

    def copy_to_clipboard(self, text: str) -> None:
        super().copy_to_clipboard(text)  # OSC 52, which also crosses SSH
        self.run_worker(desktop.copy(text, self.settings.environ))

    async def _live(self) -> None:
        try:
            if attaches := self._opening.attach is not None:  # the other process has the model
                self.settings = replace(self.settings, local=None)
            is_set_up = attaches or self.settings.endpoint or self.settings.local is not None or await self._set_up()
            while is_set_up:
                await asyncio.to_thread(import_module, "hermes_tui.screens.chat.controller")
                from agent.llm.client import preload
                from agent.runtime import LocalModelError, Runtime

                preloading = asyncio.get_running_loop().run_in_executor(None, preload)  # while the store opens
                if self.settings.local is not None:
                    garbage.resume()  # a download can take an hour
                try:
                    async with Runtime(self.settings, self.chat.show_progress) as runtime:
                        await self._converse(runtime, preloading)
                    return
                except LocalModelError as error:
                    if self._opening.local_flag:
                        raise
                    self.chat.activity.reset()
                    is_set_up = await self._set_up(str(error))  # else a stored choice would fail at every launch
        except Exception as error:  # noqa: BLE001 (raised again once the terminal is restored)
            self.failure = error
        self.exit()

    async def _converse(self, runtime: "Runtime", preloading: asyncio.Future[None]) -> None:
        from hermes_tui.hosting.host import SessionHost, serve_until_idle
        from hermes_tui.screens.chat.controller import ChatController
        from hermes_tui.screens.chat.open_sessions import first_session

        handle, is_a_guess = await first_session(runtime, self._opening)
        controller = self._controller = ChatController(self.chat, handle, runtime, self._opening.options)
        async with AsyncExitStack() as hosting:
            try:
                await controller.begin()
                if is_a_guess:
                    controller.act("switch")
                await self.chat.wait_for_refresh()  # a resumed history is shown first
                self.chat.hosting_problem = (await hosting.enter_async_context(SessionHost(runtime))).problem
                await preloading
                await asyncio.to_thread(compile_cache.CACHE.finish)
                garbage.resume()
                await self._ended.wait()
            finally:
                if not self.detached:
                    self._say_how_to_return(controller)
                self.farewells[:0] = await controller.close()
            await serve_until_idle(runtime)

    def _say_how_to_return(self, controller: "ChatController") -> None:
        stored = [session for session in controller.sessions if session.status.stored or not session.is_ours]
        ending = [session for session in stored if session.is_ours and not controller.detaching]
        self.left_session = shlex.quote(ending[0].status.session_id) if ending else ""
        match [session.status.session_id for session in stored if session not in ending]:
            case [only]:
                self.farewells.append(f"The session goes on. To return: hermes-tui attach {shlex.quote(only)}")
            case [_, *others]:
                self.farewells.append(f"{len(others) + 1} sessions go on. To return: hermes-tui attach")

    async def _set_up(self, fault: str = "") -> bool:
        from hermes_tui.screens.setup import SetupScreen

        garbage.resume()
        if not await self.run_worker(self.push_screen_wait(SetupScreen(self.settings, fault=fault))).wait():
            return False
        self.settings = load_settings(self.settings.environ, mode=self.settings.mode)
        if self.settings.local is None:
            self.settings.require_endpoint()
        return True
