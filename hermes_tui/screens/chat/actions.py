"""What the chat screen's keys, and the commands that stand for them, do."""

import time
from collections.abc import Awaitable, Callable, Coroutine
from functools import partial
from typing import Any

from agent.commands import registry
from agent.commands.conversation import MODE_SUMMARIES
from agent.common.text import counted
from agent.errors import UserError
from agent.events import Notice
from agent.messages import AssistantMessage
from agent.settings import Mode
from hermes_tui.screens.chat import other_screens, rewind, switching
from hermes_tui.screens.chat.intake import give_back, submit
from hermes_tui.screens.chat.switching import WholeChat
from hermes_tui.widgets import clock

Action = Callable[[WholeChat, str], Coroutine[Any, Any, None]]
TWICE_SECONDS = {"escape": 0.8, "cancel": 2.0, "quit": 20.0}


def _pressed_twice(chat: WholeChat, key: str) -> bool:
    twice = clock.now() - chat.last_pressed.pop(key, float("-inf")) < TWICE_SECONDS[key]
    if not twice:
        chat.last_pressed[key] = clock.now()
    return twice


async def _stop_work(chat: WholeChat) -> bool:
    """Returns whether there was any work to stop. Messages that were waiting go back into the prompt."""
    stopped = await chat.session.interrupt()
    if stopped.unsent:
        give_back(chat, *stopped.unsent)
    return stopped.was_working


async def _interrupt(chat: WholeChat, argument: str) -> None:
    if not await _stop_work(chat):
        chat.screen.activity.flash("Nothing is running")


async def _unsend(chat: WholeChat, argument: str) -> None:
    if waiting := await chat.session.take_back():
        give_back(chat, *waiting)
    else:
        chat.screen.activity.flash("No message of yours is waiting")


async def _in_terminal(chat: WholeChat, typed: str) -> None:
    """`typed` may start with `!` or `!!`. With no command, it is the user's shell, which the model does not see."""
    from agent.tools.environment import child_environment
    from hermes_tui.terminal import hand_over

    environment = child_environment(chat.runtime.settings, has_terminal=True)
    command = typed.removeprefix("!").removeprefix("!").strip()
    share = bool(command) and not typed.startswith("!!")
    command, started = command or environment.get("SHELL") or "/bin/sh", time.monotonic()
    status, output = await hand_over.run(chat.screen.app, command, chat.status.cwd, environment)
    chat.screen.transcript.scroll_end()
    # Not awaited, since it joins the history only when a running turn has ended.
    chat.spawn(chat.session.record_command(command, status, output, time.monotonic() - started, share=share))


async def _escape(chat: WholeChat, argument: str) -> None:
    screen = chat.screen
    if screen.sidebar.has_focus:
        screen.prompt.focus()
    elif chat.dialogs.approval:
        chat.dialogs.answer(chat.dialogs.approval.request.request_id, "deny")
    elif chat.side.is_open:
        chat.side.close()
    elif await chat.dialogs.skip_question() or await _stop_work(chat) or screen.prompt.text:
        return
    elif _pressed_twice(chat, "escape"):
        await rewind.rewind(chat, "")


async def _cancel(chat: WholeChat, argument: str) -> None:
    if chat.side.has_focus:
        chat.side.close()
    elif _pressed_twice(chat, "cancel"):
        chat.screen.app.exit()
        return
    elif text := chat.screen.prompt.text:  # a change of mind about a steer must not stop the turn
        if registry.name_in(text) != "btw":
            chat.screen.prompt.remember(text)  # Up brings it back
        chat.screen.prompt.text = ""
        if chat.status.busy:  # so a second press stops the turn, and does not quit
            del chat.last_pressed["cancel"]
            return
    else:
        await _stop_work(chat)
    chat.last_pressed["cancel"] = clock.now()
    chat.screen.activity.flash(f"Press Ctrl+C again to quit{_and_stop_work(chat)}")


async def _quit(chat: WholeChat, argument: str) -> None:
    if (cost := _and_stop_work(chat)) and not _pressed_twice(chat, "quit"):
        chat.screen.transcript.show(Notice(f"Do that again to quit{cost}. /detach leaves them running.", "warning"))
    else:
        chat.screen.app.exit()


def _and_stop_work(chat: WholeChat) -> str:
    """What quitting would end that is not on the screen."""
    ours = [each.status for each in chat.sessions if each.is_ours]
    jobs = sum(len(status.jobs) for status in ours)
    working = sum(status.busy and status.session_id != chat.status.session_id for status in ours)
    costs = [counted(count, what) for count, what in ((working, "other session"), (jobs, "background job")) if count]
    return f" and stop {' and '.join(costs)}" if costs else ""


async def _btw(chat: WholeChat, question: str) -> None:
    if chat.side.has_focus and not question:
        chat.screen.prompt.focus()
    else:
        await chat.side.open(question)


async def _next_mode(chat: WholeChat, argument: str) -> None:
    # `auto` guards nothing, so nobody passes through it on the way to another mode: it takes `/mode auto`.
    following: dict[Mode, Mode] = {"ask": "edits", "edits": "sandbox", "sandbox": "plan"}
    mode = following.get(chat.status.mode, "ask")
    await chat.session.set_mode(mode)
    chat.screen.activity.flash(f"{mode}: {MODE_SUMMARIES[mode]}")


async def _find(chat: WholeChat, text: str) -> None:
    from hermes_tui.widgets.find_bar import FindBar

    await chat.screen.query(FindBar).remove()
    await chat.screen.mount(FindBar(chat.screen.transcript, text), before=chat.screen.activity)


async def _copy(chat: WholeChat, argument: str) -> None:
    messages = await chat.session.messages()
    answers = (m.text for m in reversed(messages) if isinstance(m, AssistantMessage) and m.text.strip())
    if not (answer := next(answers, "")):
        raise UserError("There is no answer to copy yet.")
    chat.screen.app.copy_to_clipboard(answer)
    chat.screen.activity.flash("Copied the last answer")


def _simply(do: Callable[[WholeChat], object]) -> Action:
    async def action(chat: WholeChat, argument: str) -> None:
        if isinstance(result := do(chat), Awaitable):
            await result

    return action


ACTIONS: dict[str, Action] = {
    "escape": _escape,
    "cancel": _cancel,
    "interrupt": _interrupt,
    "background": _simply(lambda chat: submit(chat, "/background")),
    "btw": _btw,
    "next_mode": _next_mode,
    "find": _find,
    "copy": _copy,
    "unsend": _unsend,
    "terminal": _in_terminal,
    "help": other_screens.list_commands,
    "keys": other_screens.list_keys,
    "quit": _quit,
    "sidebar": _simply(lambda chat: chat.screen.toggle_sidebar()),
    "details": _simply(lambda chat: chat.screen.transcript.toggle_details()),
    "editor": _simply(lambda chat: chat.screen.prompt.edit_externally()),
    "redraw": _simply(lambda chat: chat.screen.app.refresh(layout=True)),
    "suspend": _simply(lambda chat: chat.screen.app.action_suspend_process()),
    "switch": switching.choose,
    "close": switching.close,
    "detach": switching.detach,
    "rewind": rewind.rewind,
    "undo": rewind.undo,
    "diff": other_screens.changes,
    "resume": other_screens.resume,
    "model": other_screens.model,
    "login": other_screens.login,
    "theme": other_screens.theme,
    "templates": other_screens.templates,
    "extract": other_screens.extract,
    "learned": partial(other_screens.learning, "learned"),
    "memory": partial(other_screens.learning, "memory"),
    "skills": partial(other_screens.learning, "skills"),
}
