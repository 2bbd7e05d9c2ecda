"""The session that the app opens on."""

from agent.common.text import one_line
from agent.errors import UserError
from agent.handle.base import SessionHandle
from agent.handle.local import LocalHandle
from agent.runtime import Runtime
from agent.store.sessions import SessionBusy
from hermes_tui.opening import Opening
from hermes_tui.screens.chat.open_sessions import handle_on


async def first_session(runtime: Runtime, opening: Opening) -> tuple[SessionHandle, bool]:
    """Its handle, and whether it is only a guess, among which the user should choose."""
    if opening.attach is not None:
        return await _attach(runtime, opening.attach.strip(), str(opening.options.cwd))
    try:
        return LocalHandle(await opening.open(runtime)), False
    except SessionBusy as busy:
        joined = await handle_on(runtime, busy.session_id, opening.options)
        for command in opening.as_commands:
            await joined.submit(command)
        return joined, False


async def _attach(runtime: Runtime, name: str, folder: str) -> tuple[SessionHandle, bool]:
    from hermes_tui.hosting.remote import live_sessions

    live, problems = await live_sessions(runtime.settings.home)
    named = [
        each for each in live if name and name.lower() in (each.status.session_id.lower(), each.status.title.lower())
    ]
    if not (found := named or [each for each in live if each.status.session_id.startswith(name)]):
        missing = f"No live session has the id or title {one_line(name)!r}." if name else "No session is live."
        raise UserError(" ".join([missing, *problems, "`hermes-tui -r` resumes one that has ended."]))
    likeliest = max(found, key=lambda each: (each.status.needs_user, each.status.cwd == folder, each.status.busy))
    return await likeliest.connect(), len(found) > 1
