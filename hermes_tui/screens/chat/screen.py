"""The chat screen's layout and keys. It imports none of the core's machinery, so it can paint before that loads."""

import asyncio
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container
from textual.screen import Screen
from textual.widget import Widget

from agent.settings import Settings
from hermes_tui.rendering.lines import Span, Spans
from hermes_tui.widgets.activity import Activity
from hermes_tui.widgets.keys import bindings_of, keys_for
from hermes_tui.widgets.prompt.box import Prompt
from hermes_tui.widgets.status_bar import Status, StatusBar
from hermes_tui.widgets.tool_sidebar import ToolSidebar
from hermes_tui.widgets.transcript.view import Transcript

if TYPE_CHECKING:
    from agent.llm.local.progress import Progress

SIDEBAR_NEEDS_COLUMNS = 100
IDLE_HINT = "Ask anything"


def _key(keys: str, action: str, description: str) -> Binding:
    return Binding(keys, f"do('{action}')", description, show=False, id=f"chat.{action}")


def short_folder(folder: Path, home: str) -> str:
    return str("~" / folder.relative_to(home)) if folder.is_relative_to(home) else str(folder)


class Controls(Protocol):
    """What the screen needs of its controller, which arrives once the core has loaded."""

    @property
    def approval(self) -> Widget | None: ...
    def act(self, action: str, argument: str = "") -> None: ...
    async def settled(self) -> None: ...


class ChatScreen(Screen[None], inherit_bindings=False):
    AUTO_FOCUS = "#prompt"
    BINDINGS = [
        _key("escape", "escape", "Interrupt; deny an approval; twice when idle, rewind"),
        _key("ctrl+c", "cancel", "Clear the prompt, or else interrupt; twice, quit"),
        _key("ctrl+d", "quit", "Quit, when the prompt is empty"),
        _key("ctrl+x", "background", "Send the running command to the background"),
        _key("alt+up", "unsend", "Take waiting messages back; Up does too, in an empty prompt"),
        _key("f2", "btw", "Side question"),
        _key("f3", "switch", "Go to another live session"),
        _key("ctrl+b,f4", "sidebar", "Show or hide the sidebar"),
        _key("ctrl+t", "templates", "Templates"),
        _key("ctrl+s", "extract", "Extract a template from this session"),
        _key("ctrl+o", "details", "Unfold or fold reasoning and tool output"),
        _key("ctrl+f", "find", "Search this conversation"),
        _key("shift+tab", "next_mode", "Next approval mode"),
        _key("ctrl+l", "redraw", "Draw the screen again"),
        _key("ctrl+z", "suspend", "Suspend"),
        _key("f1", "keys", "List the keys"),
        Binding("tab", "move_focus", "Move between the prompt, a dialog and the sidebar", id="chat.focus"),
        Binding("pageup", "scroll('page_up')", "Page up", id="chat.page_up"),
        Binding("pagedown", "scroll('page_down')", "Page down", id="chat.page_down"),
        Binding("ctrl+home", "scroll('home')", "Go to the top", id="chat.top"),
        Binding("ctrl+end", "scroll('end')", "Go to the end, and follow it", id="chat.end"),
    ]

    def __init__(self, settings: Settings, folder: Path) -> None:
        super().__init__()
        model = settings.endpoint.model if settings.endpoint else ""
        self.folder = folder  # where the app was started
        self.hosting_problem = ""  # why no other process can attach to this one
        self.transcript = Transcript(id="transcript")
        self.sidebar = ToolSidebar()
        self.conversation_pane = Container(self.transcript, id="conversation")
        self.activity = Activity()
        self.prompt = Prompt(settings.home.prompt_history, folder, id="prompt")
        self.prompt.has_waiting = lambda: self.activity.has_waiting
        self.status_bar = StatusBar(
            Status(model, short_folder(folder, settings.environ.get("HOME", "")), mode=settings.mode)
        )
        self.notifies = settings.config.section("display").flag("notifications", default=True)
        self.controller: Controls | None = None
        self.submitted: asyncio.Queue[str] = asyncio.Queue()  # also holds what is sent before the core has loaded
        self.early_actions: list[str] = []  # keys pressed before then
        self._wants_sidebar: bool | None = None  # None: when there is room and something to show

    def compose(self) -> ComposeResult:
        yield Container(self.conversation_pane, self.sidebar, id="body")
        yield from (self.activity, self.prompt, self.status_bar)

    def on_mount(self) -> None:
        self.prompt.placeholder = IDLE_HINT
        self.transcript.empty = self._welcome()

    def on_resize(self) -> None:
        self.place_sidebar()

    def on_key(self, event: events.Key) -> None:
        if self.focused is self.sidebar and event.key not in self.active_bindings:
            self.press_in_prompt(event)

    def on_paste(self, event: events.Paste) -> None:
        if self.focused is self.sidebar:
            self.set_focus(self.prompt)
            self.prompt.insert(event.text)

    def press_in_prompt(self, key: events.Key) -> None:
        """For a key that was meant for the prompt, though something else had the focus."""
        self.set_focus(self.prompt)
        self.prompt.post_message(events.Key(key.key, key.character))

    def on_prompt_submitted(self, submitted: Prompt.Submitted) -> None:
        submitted.stop()
        self.submitted.put_nowait(submitted.text)

    def on_prompt_unsent(self) -> None:
        self.action_do("unsend")

    def on_tool_sidebar_chosen(self, chosen: ToolSidebar.Chosen) -> None:
        self.transcript.jump_to(chosen.call_id)

    def on_pager_copied(self) -> None:
        self.activity.flash("Copied")

    async def settled(self) -> None:
        """Returns when what was sent or pressed has been acted on, or has opened its screen."""
        if self.controller:
            await self.submitted.join()
            await self.controller.settled()

    def show_progress(self, progress: "Progress") -> None:
        share = f" {progress.done / progress.total:.0%}" if progress.total else ""
        self.activity.do(progress.label + share)

    def toggle_sidebar(self) -> None:
        # A look at it in a narrow window must not hide it from a wide one.
        ends_a_look = self.sidebar.display and self.app.size.width < SIDEBAR_NEEDS_COLUMNS
        self._wants_sidebar = None if ends_a_look else not self.sidebar.display
        self.place_sidebar()

    def place_sidebar(self) -> None:
        fits = self.app.size.width >= SIDEBAR_NEEDS_COLUMNS and not self.sidebar.is_empty
        wanted = fits if self._wants_sidebar is None else self._wants_sidebar and self.app.size.width >= 50
        if wanted != self.sidebar.display:
            if self.sidebar.has_focus:
                self.prompt.focus()
            self.sidebar.display = wanted
            self.sidebar.redraw()
        self.activity.show_todo(() if wanted else self.sidebar.current_todo)

    def action_move_focus(self) -> None:
        approval = self.controller.approval if self.controller else None
        if approval and self.focused is not approval:
            self.set_focus(approval)
        elif self.focused is self.prompt:
            self.focus_previous()  # the sidebar, or else the side panel
        else:
            self.set_focus(self.prompt)

    def action_scroll(self, direction: str) -> None:
        getattr(self.transcript, f"scroll_{direction}")()

    def action_do(self, action: str) -> None:
        if action == "quit" and self.prompt.text:
            return
        if self.controller:
            self.controller.act(action)
        elif action in ("cancel", "quit"):
            self.app.exit(return_code=130 if action == "cancel" else 0)
        elif action != "escape":
            self.early_actions.append(action)

    def _welcome(self) -> Spans:
        key = {binding.id: keys_for(self, binding)[0] for binding in bindings_of(ChatScreen)}
        tips = {
            "/btw": "ask a side question without stopping the task",
            "@": "attach a file",
            "!": "run a shell command",
            key["chat.next_mode"]: "change what needs your approval",
            key["chat.details"]: "unfold all output and reasoning",
            key["chat.templates"]: "start from a session that went well",
            "/help": "all commands and keys",
        }
        return (
            *(Span("\n  hermes", "accent bold"), Span("-tui\n", "bold")),
            Span("  Ask for a change, and keep talking while it works.\n", "muted"),
            *(span for sign, tip in tips.items() for span in (Span(f"\n  {sign:<10} ", "accent"), Span(tip, "muted"))),
        )
