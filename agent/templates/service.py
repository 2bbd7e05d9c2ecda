"""What the command line, the slash commands and the browser do with templates, joined to the store."""

import asyncio
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from agent.common.redaction import known_secrets
from agent.common.text import one_line
from agent.errors import UserError
from agent.settings import Settings
from agent.store import Store
from agent.store.sessions import Session
from agent.templates.commands import tool_mix
from agent.templates.evidence import Evidence, Identity, Tally, identity
from agent.templates.extract import DEFAULT_EXAMPLES, DEFAULT_WINDOW, Candidate, Extraction, extract
from agent.templates.library import Deleted, Library, Shelf
from agent.templates.scrub import secrets_in_folders
from agent.templates.template import TaskType, Template


@dataclass(frozen=True)
class SessionRow:
    session: Session
    mix: Sequence[tuple[TaskType, int]]
    successes: int

    @property
    def success_rate(self) -> float:
        return self.successes / max(1, sum(count for _, count in self.mix))


async def session_rows(store: Store, query: str, limit: int) -> list[SessionRow]:
    """The newest sessions, or with a query the newest that match it."""
    if query:
        sessions: Sequence[Session] = [hit.session for hit in await store.search.sessions(query, limit=limit)]
    else:
        sessions = await store.sessions.list(limit=limit)
    rows = await store.database.fetch(
        f"""SELECT session_id, tool_name, count(*), total(outcome = 'ok') FROM messages
        WHERE role = 'tool' AND undone = 0 AND session_id IN ({", ".join("?" * len(sessions))}) GROUP BY 1, 2""",
        [session.id for session in sessions],
    )
    tools: defaultdict[str, Counter[str]] = defaultdict(Counter)
    successes: Counter[str] = Counter()
    for session_id, tool, calls, ok in rows:
        tools[session_id][tool or ""] += calls
        successes[session_id] += int(ok)
    return [SessionRow(session, tool_mix(tools[session.id].elements()), successes[session.id]) for session in sessions]


class Templates:
    """Make one for a command or a screen: it keeps each project's figures once it has counted them."""

    def __init__(self, settings: Settings, store: Store) -> None:
        self._settings = settings
        self._store = store
        self._library = Library(settings.home.templates)
        self._evidence = Evidence(store.database)
        self._tallies: dict[str, dict[Identity | None, Tally]] = {}

    async def shelf(self) -> Shelf:
        return await asyncio.to_thread(self._library.read)

    async def sessions(self, query: str, limit: int) -> list[SessionRow]:
        return await session_rows(self._store, query, limit)

    async def find_session(self, id_or_title: str) -> Session:
        return await self._store.sessions.find(id_or_title)

    async def extraction(
        self, session_id: str, *, window: int = DEFAULT_WINDOW, max_examples: int = DEFAULT_EXAMPLES, beyond: int = 0
    ) -> Extraction:
        """`beyond` reads so many messages past the window, whose calls a person may still pick."""
        if not (session := await self._store.sessions.get(session_id)):
            raise UserError("This session has no messages yet. Extract it after the agent has run something.")
        messages = await self._store.sessions.messages(session_id, window + beyond)
        settings = self._settings

        def work() -> Extraction:
            known = known_secrets(settings.environ, settings.dotenv)
            known |= {endpoint.api_key for endpoint in (settings.endpoint, *settings.providers.values()) if endpoint}
            known |= secrets_in_folders(*(Path(folder) for folder in (session.cwd, session.project) if folder))
            source = {"session_id": session.id, "project": session.project, "title": session.title}
            return extract(messages, known=known, window=window, max_examples=max_examples, **source)

        return await asyncio.to_thread(work)

    async def save(
        self, extraction: Extraction, chosen: Sequence[Candidate], name: str | None, task_type: TaskType | None
    ) -> Template:
        """Save a new template. A name or type that is None is taken from the session."""
        name = (await self.shelf()).free_name(extraction.suggested_name) if name is None else name
        template = extraction.template(chosen, name, task_type, time.time())
        await asyncio.to_thread(self._library.add, template)
        return template

    async def rename(self, template: Template, name: str) -> None:
        await asyncio.to_thread(self._library.rename, template.name, name)
        await self._evidence.rename(template, name)
        self._tallies.clear()

    async def describe(self, name: str, description: str) -> None:
        await asyncio.to_thread(self._library.describe, name, description)

    async def delete(self, name: str) -> Deleted:
        return await asyncio.to_thread(self._library.delete, name)

    async def restore(self, deleted: Deleted) -> None:
        await asyncio.to_thread(self._library.restore, deleted)

    async def uses(self, templates: Sequence[Template]) -> dict[str, int]:
        counts = await self._evidence.uses()
        return {template.name: counts.get(identity(template), 0) for template in templates}

    async def seeded_sessions(self, template: Template) -> list[str]:
        return await self._evidence.sessions(template)

    async def stale(self, template: Template, here: Path) -> list[str]:
        """The commands that failed when they were last run: in its own project, or in this one if it names none."""
        return await self._evidence.stale(template, template.project or str(here))

    async def observed(self, template: Template, here: Path) -> str:
        """How sessions went with and without it: in its own project, or in this one if it names none."""
        project = template.project or str(here)
        if project not in self._tallies:
            self._tallies[project] = await self._evidence.tallies(project)
        tallies = self._tallies[project]
        stale = [
            f"Stale, it failed when last run: {one_line(text, 200)}\n" for text in await self.stale(template, here)
        ]
        return "".join(stale) + (
            f"Observed in {one_line(Path(project).name, 30)}, not proven: the sessions had different tasks.\n"
            f"  seeded    {tallies.get(identity(template), Tally())}\n"
            f"  unseeded  {tallies.get(None, Tally())}"
        )
