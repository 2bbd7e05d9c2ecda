"""A small real app around one widget, and reading back what it has painted."""

from contextlib import asynccontextmanager

from textual.app import App

from hermes_tui.theme import DARK, LIGHT


class Host(App):
    ENABLE_COMMAND_PALETTE = False

    def __init__(self, widget):
        super().__init__()
        self.widget = widget
        self.frames = 0
        self.sent, self.opened, self.unhandled_keys = [], [], []
        self.register_theme(DARK)
        self.register_theme(LIGHT)
        self.theme = "dark"

    def compose(self):
        yield self.widget

    def on_prompt_submitted(self, message):
        self.sent.append(message.text)

    def on_key(self, event):
        self.unhandled_keys.append(event.key)

    def post_display_hook(self):
        self.frames += 1

    def open_url(self, url, **_):
        self.opened.append(url)


@asynccontextmanager
async def hosted(widget, size=(60, 20)):
    async with Host(widget).run_test(size=size, notifications=True) as pilot:
        yield pilot


def strips(widget):
    return widget.render_lines(widget.region.reset_offset)


def rows(widget):
    return [strip.text.rstrip(" ▐") for strip in strips(widget)]


def painted(widget):
    return "\n".join(rows(widget)).rstrip()


def place_of(widget, text):
    return next((row.index(text), y) for y, row in enumerate(rows(widget)) if text in row)


def style_of(widget, text):
    return next(segment.style for strip in strips(widget) for segment in strip if text in segment.text)
