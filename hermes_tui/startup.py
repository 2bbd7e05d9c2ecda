"""What must happen before Textual is imported, and after the app has given the terminal back."""

import asyncio
import os
import sys

from agent.common.text import printable
from agent.errors import UsageError
from agent.settings import Settings
from hermes_tui.console import until_signalled
from hermes_tui.hosting import foreground
from hermes_tui.opening import Opening


def run_app(settings: Settings, opening: Opening) -> int:
    if not (sys.stdin and sys.stdin.isatty() and sys.stdout.isatty()):
        raise UsageError("The app needs a terminal. For pipes and scripts, use: hermes-tui -p PROMPT")
    # The frame timer is most of a key's way to the screen. Streams are paced by the transcript instead.
    os.environ.setdefault("TEXTUAL_FPS", "500")
    os.environ.setdefault("ESCDELAY", "50")
    # Or pydantic, which the `openai` package loads, would search every installed package for them.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    # The core loads in a thread. At the usual 5 ms, each of a key's hand-overs between threads would wait that long.
    sys.setswitchinterval(0.0005)
    from hermes_tui.app import HermesApp

    app = HermesApp(settings, opening)
    asyncio.set_event_loop(loop := asyncio.new_event_loop())
    app.run(loop=loop)
    for line in app.farewells:
        print(printable(line), file=sys.stderr, flush=True)
    if app.detached:
        foreground.detach()
        loop.run_until_complete(until_signalled(asyncio.wait_for(app.detached, None)))
    if app.left_session:
        print(f"To carry on: hermes-tui -r {app.left_session}", file=sys.stderr)
    if app.failure:
        raise app.failure
    return app.return_code or 0
