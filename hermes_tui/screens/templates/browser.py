"""The templates browser: sessions on the left, templates on the right, and below them what the model would get."""

import asyncio
from functools import partial
from pathlib import Path

from textual import events, on, work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.content import Content
from textual.screen import Screen
from textual.widgets import OptionList, Static

from agent.common.text import one_line, printable
from agent.errors import UserError
from agent.runtime import Runtime
from agent.templates.library import Deleted
from agent.templates.render import cost, render
from agent.templates.service import Templates
from agent.templates.template import Template
from hermes_tui.screens.templates.extract import EditScreen, ExtractScreen
from hermes_tui.screens.templates.panes import Pane, Preview, SessionsPane, TemplatesPane
from hermes_tui.widgets.keys import hints

PREVIEW_DELAY = 0.06  # seconds: while keys keep coming, the lists get the time


class TemplatesScreen(Screen[str | None]):
    """Dismisses with the name of a template to start a new session from."""

    DEFAULT_CSS = """
    TemplatesScreen > #footer { dock: bottom; padding: 0 1; }
    """
    AUTO_FOCUS = "SessionsPane Input"
    BINDINGS = [
        Binding("pagedown", "page(1)", "Scroll the preview down", priority=True, id="templates.preview_down"),
        Binding("pageup", "page(-1)", "Scroll the preview up", priority=True, id="templates.preview_up"),
        Binding("escape,ctrl+c", "leave", "Close", id="templates.close"),
    ]

    def __init__(self, runtime: Runtime, project: Path) -> None:
        super().__init__()
        self._runtime = runtime
        self._service = Templates(runtime.settings, runtime.store)
        self._project = project
        self._deleted: list[Deleted] = []
        self._message = Content()
        self._footer = Static(id="footer")
        self.sessions = SessionsPane(self._service)
        self.templates = TemplatesPane()
        self.preview = Preview()

    def compose(self) -> ComposeResult:
        yield Horizontal(self.sessions, self.templates)
        yield self.preview
        yield self._footer

    async def on_mount(self) -> None:
        await asyncio.gather(self.sessions.load(), self._reload())  # before the first paint, so that there is one

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return bool(self._deleted) if action == "undo" else True

    def action_page(self, step: int) -> None:
        self.preview.scroll_relative(y=step * max(1, self.preview.size.height - 1), animate=False)

    def action_leave(self, name: str | None = None) -> None:
        if self.is_active:  # a second key may already be on its way
            self.dismiss(name)

    def action_extract(self) -> None:
        self.sessions.after_search.do(self._extract)

    @work
    async def _extract(self) -> None:
        said: list[str] = []
        if not (self.is_active and (session := self.sessions.current)):  # a second Enter may have waited too
            return
        if name := await self.app.push_screen_wait(ExtractScreen(self._runtime, session.id, said.append)):
            await self._reload(name, *said)
            self.templates.options.focus()

    def action_start(self) -> None:
        if template := self.templates.current:
            self.action_leave(template.name)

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
                undo = hints(self.templates, undo="undoes it, until you leave this screen")
                await self._reload(message=f"Deleted {template.name}. {undo.plain}.")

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
            self.templates.stale = [t.name for t in shelf.templates if await self._service.stale(t, self._project)]
        except UserError as error:
            uses, message = {}, str(error)
        self.templates.show(shelf.templates, uses, select)
        folder = f"{self._runtime.settings.home.templates}/"
        faults = [fault.replace(folder, "") for fault in shelf.faults]
        if len(faults) > 2:
            faults[1:] = [f"{len(faults) - 1} more files are broken: `hermes-tui templates` names them."]
        message = printable(message or "\n".join(faults))
        self._message = Content.styled(f"{message}\n" if message else "", "$warning")
        self._show_footer()

    def _show_footer(self) -> None:
        on_templates = self.focused is self.templates.options
        keys = (self.templates if on_templates else self.sessions).keys()
        common = hints(self, preview_down="" if on_templates else "preview", close="close")
        if self._footer.content != (text := self._message + keys + "   " + common):
            self._footer.update(text)

    @on(OptionList.OptionHighlighted)
    @on(Pane.Emptied)
    @on(events.DescendantFocus)
    def _follow_cursor(self) -> None:
        self._show_footer()
        self._update_preview()

    @work(exclusive=True, group="preview")
    async def _update_preview(self) -> None:
        await asyncio.sleep(PREVIEW_DELAY)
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
        heading = f"Preview of {one_line(template.name, 28)} · about {cost(template):,} tokens"
        self.preview.show(heading, note, render(template))
