"""`-p`: one turn with nobody watching. The answer goes to stdout and all else to stderr."""

import asyncio
import json
import os
from dataclasses import replace
from typing import assert_never

from agent import events
from agent.commands.base import Say, Send
from agent.common.text import one_line, printable
from agent.conversation import Conversation
from agent.errors import UsageError
from agent.extensions.until import Until
from agent.handle.submit import FrontEnd, submit
from agent.llm.client import preload
from agent.messages import ToolMessage, Usage
from agent.runtime import Runtime
from agent.settings import Mode, Settings
from hermes_tui import garbage
from hermes_tui.console import note, progress_printer, until_signalled
from hermes_tui.hosting.host import SessionHost
from hermes_tui.opening import Opening
from hermes_tui.piped_input import read_piped_input

_UNREAD = "Cut short because the program that read our output has left. It may have partly run."

_SteadyProgress = (
    events.TurnEvent | events.ReplyEvent | events.ToolEvent | events.AskEvent | events.SideEvent | events.StateEvent
)


def main(settings: Settings, opening: Opening, *, as_json: bool) -> int:
    piped = read_piped_input(expected=opening.dash or not opening.prompt.strip())
    if not opening.prompt.strip() and not piped:
        raise UsageError("-p needs a prompt: give one after it, or pipe one in.")
    garbage.resume()
    opening = replace(opening, options=replace(opening.options, interactive=False, background_work=False))
    return asyncio.run(_run(settings, opening, piped, as_json))


async def _run(settings: Settings, opening: Opening, piped: str, as_json: bool) -> int:
    asyncio.get_running_loop().run_in_executor(None, preload)  # while the store opens
    status = 130  # unless the turn gets far enough to say otherwise

    async def converse() -> None:
        nonlocal status
        # A signal unwinds through here, which stores the partial reply and ends every child.
        async with Runtime(settings, progress_printer()) as runtime, SessionHost(runtime):
            conversation = await opening.open(runtime)
            reporting = asyncio.create_task(_report(conversation, as_json))
            reporting.add_done_callback(lambda _: conversation.interrupt(_UNREAD))
            try:
                await _ask(conversation, opening.prompt, piped)
            finally:
                try:
                    await conversation.close()
                finally:
                    status = await reporting

    await until_signalled(converse())
    return status


async def _ask(conversation: Conversation, prompt: str, piped: str) -> None:
    sent = False

    async def deliver(send: Send) -> None:
        nonlocal sent
        sent = True
        message = send.message
        if piped:
            message = replace(message, text="\n\n".join(filter(None, [message.text, piped])), typed=f"{prompt}\n…")
        await conversation.ask(message)

    result = await submit(conversation, prompt, FrontEnd(deliver=deliver))
    if not sent:
        conversation.emit(events.TurnCompleted(result.markdown if isinstance(result, Say) else "", Usage()))


async def _report(conversation: Conversation, as_json: bool) -> int:
    run_id, status, ended = f"run_{os.urandom(16).hex()}", 130, False
    asked = False
    with conversation.subscribe() as subscription:
        async for event in subscription:
            if as_json and not ended and (fields := events.to_json(event, run_id)):
                print(json.dumps(fields | {"session_id": conversation.id}), flush=True)
            elif isinstance(event, events.TurnCompleted) and event.output:
                print(printable(event.output).rstrip("\n"), flush=True)
            if line := _progress_line(event, conversation.mode):
                note(line)
            asked = asked or isinstance(event, events.TurnStarted)
            if isinstance(event, events.TurnEnd):
                status, ended = _exit_status(event, conversation, asked=asked), True
    return status


def _exit_status(end: events.TurnEnd, conversation: Conversation, *, asked: bool) -> int:
    match end:
        case events.TurnCancelled():
            return 130
        case events.TurnFailed() | events.TurnCompleted(reason="max_rounds"):
            return 1
        case events.TurnCompleted(output) if asked and not output.strip():  # a command may have nothing to say
            note("hermes-tui: The model gave no answer.")
            return 1
        case events.TurnCompleted():
            return 1 if conversation.extension(Until).command else 0
        case _:
            assert_never(end)


def _how_to_allow(denied: ToolMessage, mode: Mode) -> str:
    if mode == "auto" or "a hook" in denied.display.lower():
        return ""
    wider = "edits" if denied.name in ("write_file", "patch") else "sandbox"
    return " (--yolo allows more)" if mode in (wider, "sandbox") else f" (--mode {wider} or --yolo allows more)"


def _progress_line(event: events.Event, mode: Mode) -> str:
    match event:
        case events.ToolStarted():
            return f"· {event.tool} {one_line(event.preview)}"
        case events.ToolCompleted(result) if result.outcome == "denied":
            return f"  {one_line(result.display, 200)}{_how_to_allow(result, mode)}"
        case events.Retrying():
            return f"{event.reason} Trying again in {event.delay:.0f} s ({event.attempt} of {event.attempts})."
        case events.Compacted():
            return f"Compacted from {event.tokens_before:,} to {event.tokens_after:,} tokens."
        case events.Notice(text) | events.Learned(text):
            return text
        case events.TurnCompleted():
            return event.limit_reached
        case events.TurnFailed(error):
            return f"hermes-tui: {error}"
        case events.CompactionStarted() | events.JobEnded():
            return ""
        case _ if isinstance(event, _SteadyProgress):
            return ""
        case _:
            assert_never(event)
