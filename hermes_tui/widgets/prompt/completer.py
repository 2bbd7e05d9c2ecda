"""Keeps the menu in step with the `/command` or `@path` at the cursor."""

import asyncio
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from hermes_tui.widgets.prompt.draft import Draft
from hermes_tui.widgets.prompt.menu import Choice, Menu, command_choices

if TYPE_CHECKING:
    from hermes_tui.widgets.prompt.files import FileIndex

_COMMAND = re.compile(r"/([^\s/]*)")
_MENTION = re.compile(r'(?<!\S)@(?:"([^"\n]{0,300})|([^\s"]{0,300}))\Z')
_REFRESH_SECONDS = 0.15


class Completer:
    def __init__(self, folder: Path, changed: Callable[[], None]) -> None:
        self.folder = folder
        self.commands: Sequence[tuple[str, str, str]] = ()
        self.menu: Menu | None = None
        self._changed = changed
        self._index: FileIndex | None = None
        self._indexing: asyncio.Future[None] | None = None
        self._searching: asyncio.Task[None] | None = None
        self._query = ""
        self._caught_up = asyncio.Event()

    @property
    def is_behind(self) -> bool:
        """The menu does not show the files for what is typed yet."""
        return self.menu is not None and self.menu.kind == "file" and not self._caught_up.is_set()

    def update(self, draft: Draft) -> None:
        before = draft.text[: draft.cursor]
        if command := _COMMAND.fullmatch(before):
            choices = command_choices(self.commands, command[1])
            self.menu = Menu("command", choices) if choices else None
        elif "@" in before and (found := _MENTION.search(before)):
            if not (self.menu and self.menu.kind == "file"):
                self.menu = Menu("file", [])
            self.menu.start, self._query = found.start(), found[1] or found[2] or ""
            self._caught_up.clear()
            if self._searching is None or self._searching.done():
                self._searching = asyncio.create_task(self._search())
        else:
            self.menu = None

    async def settled(self, timeout: float) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._caught_up.wait(), timeout)

    def close(self) -> None:
        self.menu = None
        if self._index:
            self._index.cancelled = True

    async def _search(self) -> None:
        index, indexing = self._current_index()
        while (menu := self.menu) and menu.kind == "file":
            query, is_whole, chosen = self._query, indexing.done() or index.is_built, menu.chosen and menu.choice
            paths = await asyncio.to_thread(index.search, query)
            if query != self._query or menu is not self.menu:
                continue
            menu.choices = [Choice(path, path) for path in paths]
            menu.chosen = menu.choices.index(chosen) if chosen and not is_whole and chosen in menu.choices else 0
            menu.note = "No file matches" if is_whole else "Listing files…"
            if paths or is_whole:
                self._caught_up.set()
            self._changed()
            if is_whole:
                return
            await asyncio.wait([indexing], timeout=_REFRESH_SECONDS)

    def _current_index(self) -> "tuple[FileIndex, asyncio.Future[None]]":
        from hermes_tui.widgets.prompt.files import FileIndex

        if self._index is None or self._index.folder != self.folder:
            if self._index:
                self._index.cancelled = True
            self._index, self._indexing = FileIndex(self.folder), None
        if self._indexing is None or (self._indexing.done() and self._index.is_stale):
            self._indexing = asyncio.ensure_future(asyncio.to_thread(self._index.build))
        return self._index, self._indexing
