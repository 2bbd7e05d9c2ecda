"""The dialogs that make a template from a session, where Enter accepts what is proposed, and that edit one."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path, PurePath

from textual import events, on, work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.content import Content
from textual.widgets import Input, Label, OptionList, Static

from agent.common.text import counted, one_line, printable
from agent.errors import UserError
from agent.runtime import Runtime
from agent.templates.extract import Candidate, Extraction, saved_message, type_of
from agent.templates.render import cost
from agent.templates.service import Templates
from agent.templates.template import MAX_EXAMPLES, TYPES, task_type
from hermes_tui.screens.dialog import STYLES, Dialog
from hermes_tui.screens.templates.rows import TypePicker, call_row
from hermes_tui.widgets.choice_list import ChoiceList
from hermes_tui.widgets.keys import hints

LATER_MESSAGES = 200  # with a narrower window, calls in so many messages past it are offered too, unticked
DIALOG_STYLES: list[str | PurePath] = [STYLES, Path(__file__).with_name("dialogs.tcss")]


class CallList(ChoiceList):
    BINDINGS = [Binding("space", "select", "Tick or untick a call", id="extract.toggle")]

    def __init__(self) -> None:
        super().__init__(markup=False, compact=True)
        self._candidates: list[Candidate] = []
        self._ticked: set[int] = set()

    @property
    def chosen(self) -> list[Candidate]:
        return [self._candidates[index] for index in sorted(self._ticked)]

    def show(self, extraction: Extraction) -> None:
        self._candidates = list(extraction.candidates)
        self._ticked = {index for index, candidate in enumerate(self._candidates) if not candidate.left_out}
        self.set_options(map(self._row, range(len(self._candidates))))
        self.highlighted = 0 if self._candidates else None

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self._ticked ^= {event.option_index}
        self.replace_option_prompt_at_index(event.option_index, self._row(event.option_index))

    def on_resize(self, _: events.Resize) -> None:
        for index in range(len(self._candidates)):
            self.replace_option_prompt_at_index(index, self._row(index))

    def _row(self, index: int) -> Content:
        return call_row(self._candidates[index], index in self._ticked, self.size.width - 1)


class ExtractScreen(Dialog[str]):
    """Dismisses with the name of the template that it saved. `announce` is told what was saved; by default, a toast."""

    CSS_PATH = DIALOG_STYLES
    AUTO_FOCUS = "CallList"
    BINDINGS = [
        Binding("enter", "save", "Save", priority=True, id="extract.save"),
        Binding("tab", "app.focus_next", "Next field", id="extract.next_field"),
        Binding("down", "step(1)", "Next call, or the field below", priority=True, id="extract.down"),
        Binding("up", "step(-1)", "Previous call, or the field above", priority=True, id="extract.up"),
    ]

    def __init__(self, runtime: Runtime, session_id: str, announce: Callable[[str], None] | None = None) -> None:
        super().__init__(classes="template-dialog")
        self._templates = Templates(runtime.settings, runtime.store)
        self._session_id = session_id
        self._announce = announce or partial(self.notify, markup=False)
        self._extraction: Extraction | None = None
        self._loaded = asyncio.Event()
        self._type_chosen = False
        self._saving = False
        self._frame = self.frame("Extract a template")
        self.calls = CallList()
        self.name_field = Input(compact=True)
        self.name_field.cursor_blink = False
        self.types = TypePicker(TYPES)
        self.status = Static(classes="status", markup=False)

    def compose(self) -> ComposeResult:
        with self._frame:
            yield self.calls
            with Horizontal(classes="field"):
                yield Label("Name")
                yield self.name_field
            with Horizontal(classes="field"):
                yield Label("Type")
                yield self.types
            yield self.status
            keys = hints(self.calls, toggle="tick"), hints(self, next_field="next field", save="save", close="cancel")
            yield Static(Content("   ").join(keys), id="keys")

    @work
    async def on_mount(self) -> None:
        try:
            self._extraction = extraction = await self._templates.extraction(self._session_id, beyond=LATER_MESSAGES)
            shelf = await self._templates.shelf()
        except UserError as error:
            self._tell(str(error), fault=True)
        else:
            self._frame.border_title = Content(f"Extract a template: {one_line(extraction.title)}")
            self.name_field.value = self.name_field.value or shelf.free_name(extraction.suggested_name)
            self.calls.show(extraction)
            self._summarise()
        self._loaded.set()

    @on(TypePicker.Changed)
    def _keep_type(self) -> None:
        self._type_chosen = True

    @on(OptionList.OptionSelected)
    def _summarise(self) -> None:
        if (extraction := self._extraction) is None:
            return
        chosen = self.calls.chosen
        if not self._type_chosen:
            self.types.value = type_of(chosen)
        if not extraction.candidates:
            self._tell("This session has made no tool calls. Extract it after the agent has run something.")
        elif not 0 < len(chosen) <= MAX_EXAMPLES:
            self._tell("Tick the calls to keep with Space.")
        else:
            size = f"about {cost(extraction.template(chosen, '', None, 0)):,} tokens"
            secrets = counted(extraction.secrets(chosen), "secret")
            self._tell(f"{len(chosen)} of {counted(len(extraction.candidates), 'call')} · {size} · {secrets} redacted")

    def action_step(self, step: int) -> None:
        calls = self.calls
        if calls.has_focus and 0 <= (row := (calls.highlighted or 0) + step) < calls.option_count:
            calls.highlighted = row
        elif step > 0:
            self.focus_next()
        else:
            self.focus_previous()

    @work
    async def action_save(self) -> None:
        await self._loaded.wait()  # Enter may come before the calls do
        if self._extraction is None or self._saving or not (chosen := self.calls.chosen):
            return
        self._saving = True
        try:
            name, kind = self.name_field.value.strip(), task_type(self.types.value)
            template = await self._templates.save(self._extraction, chosen, name, kind)
        except UserError as error:
            self._saving = False
            self._tell(str(error), fault=True)
            self.name_field.focus()
        else:
            self._announce(saved_message(template, self._extraction.secrets(chosen)))
            self.leave(template.name)

    def _tell(self, text: str, *, fault: bool = False) -> None:
        self.status.update(printable(text))
        self.status.set_class(fault, "fault")


class EditScreen(Dialog[str]):
    """Stays open, with the reason, while `save` refuses the text. Dismisses with what was saved."""

    CSS_PATH = DIALOG_STYLES
    BINDINGS = [
        Binding("enter", "save", "Save", priority=True, id="template_edit.save"),
    ]

    def __init__(self, heading: str, text: str, save: Callable[[str], Awaitable[None]]) -> None:
        super().__init__(classes="template-dialog")
        self._heading = one_line(heading)
        self._field = Input(" ".join(printable(text).split()), compact=True)
        self._field.cursor_blink = False
        self._status = Static(classes="status fault", markup=False)
        self._save = save

    def compose(self) -> ComposeResult:
        with self.frame(self._heading):
            yield self._field
            yield self._status
            yield Static(hints(self, save="save", close="cancel"), id="keys")

    def action_save(self) -> None:
        self._field.call_later(self.call_later, self._submit)  # behind the keys that the field has yet to take in

    async def _submit(self) -> None:
        try:
            await self._save(text := self._field.value.strip())
        except UserError as error:
            self._status.update(printable(str(error)))
        else:
            self.leave(text)
