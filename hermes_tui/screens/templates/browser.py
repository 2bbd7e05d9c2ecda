"""The templates browser: sessions on the left, templates on the right, and below them what the model would get."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from textual import events, getters, on, work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.screen import Screen
from textual.widgets import Footer, OptionList, Static

from agent.errors import UserError
from agent.templates.library import Deleted
from agent.templates.render import cost, render
from agent.templates.service import Templates
from agent.templates.template import Template
from agent.text import one_line, printable
from hermes_tui.screens.templates.edit import EditScreen
from hermes_tui.screens.templates.extract import ExtractScreen
from hermes_tui.screens.templates.panes import Emptied, Preview, SessionsPane, TemplatesPane

if TYPE_CHECKING:
    from agent.runtime import Runtime


class TemplatesScreen(Screen[str | None]):
    """Dismisses with the name of a template to start a new session from."""

    CSS_PATH = "browser.tcss"
    AUTO_FOCUS = "SessionsPane Input"
    BINDINGS = [
        Binding("pagedown", "page(1)", show=False, priority=True, id="templates.preview_down"),
        Binding("pageup", "page(-1)", show=False, priority=True, id="templates.preview_up"),
        Binding("escape", "dismiss", "Close", id="templates.close"),
    ]
    sessions = getters.query_one(SessionsPane)
    templates = getters.query_one(TemplatesPane)
    preview = getters.query_one(Preview)

    def __init__(self, runtime: "Runtime", project: Path) -> None:
        super().__init__()
        self._runtime = runtime
        self._service = Templates(runtime.settings, runtime.store)
        self._project = project
        self._deleted: list[Deleted] = []

    def compose(self) -> ComposeResult:
        yield Horizontal(SessionsPane(self._service), TemplatesPane())
        yield Preview()
        yield Static(id="message", markup=False)
        yield Footer(show_command_palette=False, compact=True)

    async def on_mount(self) -> None:
        await self._reload()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return bool(self._deleted) if action == "undo" else True

    def action_page(self, step: int) -> None:
        self.preview.page(step)

    @work
    async def action_extract(self) -> None:
        session = self.sessions.current
        if session and (name := await self.app.push_screen_wait(ExtractScreen(self._runtime, session.id))):
            await self._reload(name)
            self.templates.options.focus()

    def action_start(self) -> None:
        if template := self.templates.current:
            self.dismiss(template.name)

    @work
    async def action_rename(self) -> None:
        if template := self.templates.current:
            dialog = EditScreen(f"Rename {template.name}", template.name, partial(self._service.rename, template))
            await self._reload(await self.app.push_screen_wait(dialog))

    @work
    async def action_describe(self) -> None:
        if template := self.templates.current:
            save = partial(self._service.describe, template.name)
            await self.app.push_screen_wait(EditScreen(f"Describe {template.name}", template.description, save))
            await self._reload(template.name)

    async def action_delete(self) -> None:
        if template := self.templates.current:
            try:
                self._deleted.append(await self._service.delete(template.name))
            except UserError as error:
                await self._reload(message=str(error))
            else:
                await self._reload(message=f"Deleted {template.name}. Undo brings it back until you leave this screen.")

    async def action_undo(self) -> None:
        try:
            await self._service.restore(self._deleted[-1])
        except UserError as error:
            await self._reload(message=str(error))
        else:
            await self._reload(self._deleted.pop().name)

    async def _reload(self, select: str | None = None, message: str = "") -> None:
        shelf = await self._service.shelf()
        try:
            uses = await self._service.uses(shelf.templates)
        except UserError as error:
            uses, message = {}, str(error)
        self.templates.show(shelf.templates, uses, select)
        line = self.query_one("#message", Static)
        folder = f"{self._runtime.settings.home.templates}/"
        line.update(printable(message or "\n".join(fault.replace(folder, "") for fault in shelf.faults)))
        line.display = bool(message or shelf.faults)
        self.refresh_bindings()

    @on(OptionList.OptionHighlighted)
    @on(Emptied)
    @on(events.DescendantFocus)
    def _follow_cursor(self) -> None:
        self._update_preview()

    @work(exclusive=True, group="preview")
    async def _update_preview(self) -> None:
        on_templates = self.focused is self.templates.options
        try:
            if on_templates and (template := self.templates.current):
                self._show(template, await self._service.observed(template, self._project))
            elif not on_templates and (session := self.sessions.current):
                extraction = await self._service.extraction(session.id)
                if extraction.kept:
                    self._show(extraction.template(extraction.kept, "this session", None, 0))
                else:
                    self.preview.show(note="No call in this session would be kept. Enter shows why.")
            else:
                self.preview.show()
        except UserError as error:
            self.preview.show(note=printable(str(error)))

    def _show(self, template: Template, note: str = "") -> None:
        heading = f"Preview of {one_line(template.name, 28)} · about {cost(template):,} tokens · PgDn scrolls"
        self.preview.show(heading, note, render(template))
