"""The live sessions that the app has shown: its own, and those that it has joined in other processes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from agent.commands import registry
from agent.common.tasks import Tasks
from agent.common.text import one_line
from agent.errors import UserError
from agent.events import Status, StatusChanged
from agent.handle.base import Events, Opened, SessionHandle
from agent.handle.local import LocalHandle
from agent.options import Options
from agent.runtime import Runtime
from agent.store import unsent
from agent.store.sessions import SessionBusy
from hermes_tui.opening import Opening
from hermes_tui.widgets.transcript.view import Bookmark


@dataclass(eq=False)
class OpenSession:
    handle: SessionHandle
    status: Status
    is_ours: bool  # it runs in this process, and ends with it
    copy: unsent.Copy  # of its draft
    # How the user left it:
    draft: str = ""
    bookmark: Bookmark | None = None
    side_draft: str | None = None  # None: the side panel was closed

    @property
    def has_side_question(self) -> bool:
        return _is_side_question(self.draft)


def _is_side_question(draft: str) -> bool:
    """A side question is never written down, even as a draft."""
    return registry.name_in(draft) == "btw"


class OpenSessions:
    def __init__(self, runtime: Runtime, options: Options, on_change: Callable[[Status, Status], None]) -> None:
        """`options` are for new sessions. `on_change` gets a session's old and new status."""
        self._runtime = runtime
        self._options = options
        self._on_change = on_change
        self._open: dict[str, OpenSession] = {}  # the one that was shown last comes last
        self._watchers = Tasks()

    def __iter__(self) -> Iterator[OpenSession]:
        return iter(list(reversed(self._open.values())))

    def get(self, session_id: str) -> OpenSession | None:
        return self._open.get(session_id)

    async def add(self, handle: SessionHandle) -> OpenSession:
        status, changes = await handle.watch()
        is_ours = any(conversation.id == status.session_id for conversation in self._runtime.conversations)
        database = self._runtime.store.database
        session = OpenSession(handle, status, is_ours, unsent.Copy(database, status.session_id))
        self._open[status.session_id] = session
        self._watchers.spawn(self._watch(session, changes))
        session.draft = "\n\n".join(await unsent.take(database, status.session_id, with_copies=is_ours))
        return session

    async def open(self, opened: Opened, folder: Path) -> OpenSession:
        """Wherever it is: here, in another process, or only on disk. A new one starts in `folder`."""
        if session := self._open.pop(opened.session_id, None):
            self._open[opened.session_id] = session
            return session
        options = replace(self._options, cwd=folder, template=opened.template, after_another=True)
        if opened.template:
            options = replace(options, template_type="", no_template=False)
        if not opened.session_id:
            return await self.add(LocalHandle(await self._runtime.start(options)))
        return await self.add(await handle_on(self._runtime, opened.session_id, options))

    async def close(self, session: OpenSession) -> str:
        self._open.pop(session.status.session_id, None)
        farewell = await session.handle.close()
        await self._keep_draft(session)  # after the messages that were queued, which closing has kept
        return farewell

    async def close_all(self, *, keep_ours: bool) -> list[str]:
        """Returns what became of their worktrees."""
        await self._watchers.close()
        leaving = [session for session in self if not (keep_ours and session.is_ours)]
        farewells = [await self.close(session) for session in leaving]
        for session in self:
            await self._keep_draft(session)
        return list(filter(None, farewells))

    async def copy_drafts(self, shown: SessionHandle, typed: str) -> None:
        """So that they outlive a kill. `typed` is in the prompt, and belongs to the session that is `shown`."""
        for session in self:
            draft = typed if session.handle is shown else session.draft
            await session.copy.update(draft if session.status.stored and not _is_side_question(draft) else "")

    async def _keep_draft(self, session: OpenSession) -> None:
        draft, session.draft = "" if session.has_side_question else session.draft, ""
        await unsent.keep(self._runtime.store.database, session.status.session_id, [draft])
        await session.copy.update("")

    async def _watch(self, session: OpenSession, changes: Events) -> None:
        try:
            async for change in changes:
                if isinstance(change, StatusChanged):
                    before, session.status = session.status, change.status
                    self._on_change(before, session.status)
        finally:
            changes.close()
        if self._open.get(session.status.session_id) is session:  # it has ended elsewhere
            await self.close(session)
            self._on_change(session.status, session.status)


async def handle_on(runtime: Runtime, session_id: str, options: Options) -> SessionHandle:
    """Join a live session, or else resume it here."""
    if conversation := next((each for each in runtime.conversations if each.id == session_id), None):
        return LocalHandle(conversation)
    stored = await runtime.store.sessions.get(session_id)
    try:
        folder = stored.folder(options.cwd) if stored else options.cwd
        return LocalHandle(await runtime.resume(session_id, replace(options, cwd=folder)))
    except SessionBusy:
        from hermes_tui.hosting.remote import live_sessions

        live, problems = await live_sessions(runtime.settings.home)
        if found := next((each for each in live if each.status.session_id == session_id), None):
            return await found.connect()
        cause = " ".join(problems) or "It may be an older version, or just be ending. Leave it there, and try again."
        raise UserError(f"Session {session_id} is open in a process that cannot be joined. {cause}") from None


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
