"""The prompt: an editor with history, completion and pastes."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from textual import events
from textual.message import Message

from agent.common.text import printable
from agent.errors import UserError
from hermes_tui.rendering.lines import Line, Span
from hermes_tui.widgets.prompt import outside
from hermes_tui.widgets.prompt.completer import Completer
from hermes_tui.widgets.prompt.draft import Draft
from hermes_tui.widgets.prompt.editor import Editor, binding
from hermes_tui.widgets.prompt.history import History, search
from hermes_tui.widgets.prompt.menu import Menu

_MENU_ROWS = 8
REQUEST_HEAD_START_SECONDS = 0.010  # the request leaves first, and the turn's start is then drawn in one go


class Prompt(Editor):
    DEFAULT_CSS = "Prompt { height: auto; }"
    BINDINGS = [
        binding("send", "enter", "send", "Send"),
        binding("previous", "up,ctrl+p", "step(-1)", "Up, or the previous prompt"),
        binding("next", "down,ctrl+n", "step(1)", "Down, or the next prompt"),
        binding("complete", "tab", "complete", "Complete"),
        binding("close", "escape", "close_menu", "Close the list"),
        binding("search", "ctrl+r", "search_history", "Search earlier prompts"),
        binding("editor", "ctrl+g", "edit_externally", "Edit in $EDITOR"),
        binding("paste_image", "ctrl+v,alt+v", "paste_image", "Paste an image"),
    ]

    @dataclass
    class Submitted(Message):
        text: str

    class Unsent(Message):
        """The user wants back the messages that wait for the model."""

    def __init__(
        self, history_path: Path | None, folder: Path, *, id: str | None = None, classes: str | None = None
    ) -> None:
        super().__init__(id=id, classes=classes)
        self.has_waiting: Callable[[], bool] = lambda: False
        self.touched = asyncio.Event()  # set whenever the text may have changed
        self._history = History(history_path)
        self._images = history_path.parent / "images" if history_path else None
        self._completer = Completer(folder, self.redraw)
        self._earlier: list[str] = []
        self._recalled = -1  # which of the earlier prompts is shown
        self._set_aside: dict[int, Draft] = {}  # by that number, with their edits; -1 is what was being typed
        self._search: Menu | None = None
        self._head_start: asyncio.TimerHandle | None = None  # until it ends, nothing is drawn or saved

    @property
    def text(self) -> str:
        return self.draft.expanded

    @text.setter
    def text(self, text: str) -> None:
        self._completer.menu, self._search, self._recalled = None, None, -1
        self.draft.set(text)
        self.redraw()

    @property
    def commands(self) -> Sequence[tuple[str, str, str]]:
        """The name, usage and summary of each."""
        return self._completer.commands

    @commands.setter
    def commands(self, commands: Sequence[tuple[str, str, str]]) -> None:
        self._completer.commands = commands

    @property
    def folder(self) -> Path:
        return self._completer.folder

    @folder.setter
    def folder(self, folder: Path) -> None:
        self._completer.folder = folder

    @property
    def menu(self) -> Menu | None:
        return self._search or self._completer.menu

    def insert(self, text: str) -> None:
        self.draft.paste(text)
        self._completer.menu = None
        if self._search:
            self.edited()
        self.redraw()

    def remember(self, text: str) -> None:
        if text.strip():
            self._history.add(text)
            if not self._head_start:
                self._catch_up()

    def redraw(self) -> None:
        self.touched.set()
        if not self._head_start:
            super().redraw()

    def _catch_up(self) -> None:
        self._head_start = None
        self.redraw()
        asyncio.get_running_loop().run_in_executor(None, self._save_history)

    async def edit_externally(self) -> None:
        try:
            self.text = await outside.edited(self.app, self.text)
        except (UserError, OSError) as error:
            self._warn(str(error))

    def above(self, width: int, height: int) -> list[Line]:
        return list(self.menu.lines(width, min(height, _MENU_ROWS))) if self.menu else []

    def sign(self) -> Span:
        return Span("⌕ ", "accent bold") if self._search else super().sign()

    def hint(self) -> str:
        return "Search earlier prompts · Enter takes one · Esc goes back" if self._search else super().hint()

    def edited(self) -> None:
        if self._search:
            self._search = Menu("history", search(self._earlier, self.text), note="No earlier prompt matches")
        else:
            self._completer.update(self.draft)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action in ("close_menu", "complete"):
            return self.menu is not None
        return super().check_action(action, parameters)

    async def on_paste(self, event: events.Paste) -> None:
        event.stop()
        images = await asyncio.to_thread(outside.dropped_images, event.text) if outside.names_images(event.text) else []
        if images:
            self._mention(images)
        else:
            self.insert(event.text)

    def on_unmount(self) -> None:
        self._completer.close()
        if self._head_start:
            self._head_start.cancel()
            self._catch_up()

    async def action_send(self) -> None:
        draft, menu = self.draft, self.menu
        if menu and (menu is self._search or self._would_complete(menu)):
            await self.action_complete()
        elif draft.text[: draft.cursor].endswith("\\"):
            draft.replace(draft.cursor - 1, draft.cursor, "\n")
            self.edited()
        elif (text := self.text).strip():
            self.draft, self._completer.menu, self._recalled = Draft(), None, -1
            self.post_message(self.Submitted(text))
            later = asyncio.get_running_loop().call_later
            self._head_start = self._head_start or later(REQUEST_HEAD_START_SECONDS, self._catch_up)

    def _would_complete(self, menu: Menu) -> bool:
        """Enter sends what is typed in full, and what was typed too fast for its matches to have been seen."""
        if menu.choice is None or self._completer.is_behind:
            return False
        typed = self.draft.text[menu.start : self.draft.cursor]
        return menu.choice.value not in (typed, typed[1:], typed.lower())

    async def action_complete(self) -> None:
        if self._completer.is_behind:
            await self._completer.settled(timeout=2)
        if (menu := self.menu) is None or (choice := menu.choice) is None:
            return
        if menu is self._search:
            self.text = choice.value
            return
        word = choice.value if menu.kind == "command" else outside.mention(choice.value)
        is_folder = choice.value.endswith("/")
        self.draft.replace(menu.start, self.draft.cursor, word.removesuffix('"') if is_folder else f"{word} ")
        self.edited()

    def action_close_menu(self) -> None:
        if self._search:
            self.draft = self._set_aside[-1]
        self._search = self._completer.menu = None

    async def action_step(self, step: int) -> None:
        if self.menu and (self.menu.choices or self._search):
            self.menu.move(step)
        elif step < 0 and not self.text and self.has_waiting():
            self.post_message(self.Unsent())
        elif not self.move_vertically(step):
            if self._recalled < 0 and step < 0:
                await self._open_history()
            self._recall(self._recalled - step)

    def _recall(self, index: int) -> None:
        if -1 <= index < len(self._earlier) and index != self._recalled:
            self._set_aside[self._recalled] = self.draft
            self._recalled, self._completer.menu = index, None
            self.draft = self._set_aside.get(index) or Draft()
            if index not in self._set_aside:
                self.draft.set(self._earlier[index])

    async def action_search_history(self) -> None:
        if self._search:
            self._search.move(1)
            return
        await self._open_history()
        self.draft, self._search, self._completer.menu, self._recalled = Draft(), Menu("history", []), None, -1
        self.edited()

    async def _open_history(self) -> None:
        self._set_aside = {-1: self.draft}
        try:
            self._earlier = await asyncio.to_thread(self._history.read)
        except OSError as error:
            self._warn(f"Cannot read the prompt history: {error}")

    def _save_history(self) -> None:
        try:
            self._history.save()
        except OSError as error:
            self.call_later(self._warn, f"Cannot save the prompt history: {error}")

    def action_edit_externally(self) -> None:
        self.run_worker(self.edit_externally())  # a handler that waited for the editor would hold up the app's exit

    async def action_paste_image(self) -> None:
        try:
            if path := await outside.clipboard_image(self._images):
                self._mention([str(path)])
            elif self.app.clipboard:
                self.insert(self.app.clipboard)
            else:
                self._warn("Found no image on the clipboard. Reading one needs wl-paste, xclip or pngpaste.")
        except (UserError, OSError) as error:
            self._warn(str(error))

    def _mention(self, paths: list[str]) -> None:
        space = " " if self.draft.text[: self.draft.cursor][-1:].strip() else ""
        self.insert(space + "".join(f"{outside.mention(path)} " for path in paths))

    def _warn(self, text: str) -> None:
        self.notify(printable(text), severity="warning", markup=False)
