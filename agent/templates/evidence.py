"""Which sessions each template seeded, and how those went beside the others."""

import hashlib
import time
from dataclasses import dataclass
from typing import TYPE_CHECKING

from agent.common.text import counted, well_formed
from agent.store.database import Database
from agent.templates.commands import ShellCommand, command_of

if TYPE_CHECKING:
    from agent.templates.choose import Seed
    from agent.templates.template import Template

Identity = tuple[str, float]  # a template's name and the time at which it was made


@dataclass(frozen=True)
class Tally:
    sessions: int = 0
    rounds: int = 0
    calls: int = 0
    successes: int = 0

    def __str__(self) -> str:
        if not self.sessions:
            return "no sessions yet"
        calls = f"{self.successes / self.calls:.0%} of {counted(self.calls, 'call')} ok" if self.calls else "no calls"
        return f"{counted(self.sessions, 'session')} · {calls} · {self.rounds / self.sessions:.1f} rounds a session"


class Evidence:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def record(self, session_id: str, seed: "Seed") -> None:
        values = (session_id, *identity(seed.template), str(seed))
        await self._database.execute("INSERT OR REPLACE INTO seeds VALUES (?, ?, ?, ?)", values)

    async def recall(self, session_id: str, parent_id: str | None) -> str:
        """What the user was told of the session's template. A fork has its parent's prompt, and so its template."""
        if parent_id:
            await self._database.execute(
                """INSERT OR IGNORE INTO seeds SELECT ?, template, template_created_at, summary
                FROM seeds WHERE session_id = ?""",
                (session_id, parent_id),
            )
        rows = await self._database.fetch("SELECT summary FROM seeds WHERE session_id = ?", (session_id,))
        return str(rows[0][0]) if rows else ""

    async def rename(self, template: "Template", name: str) -> None:
        await self._database.execute(
            "UPDATE seeds SET template = ? WHERE template = ? AND template_created_at = ?", (name, *identity(template))
        )

    async def uses(self) -> dict[Identity, int]:
        rows = await self._database.fetch("SELECT template, template_created_at, count(*) FROM seeds GROUP BY 1, 2")
        return {(name, created_at): count for name, created_at, count in rows}

    async def sessions(self, template: "Template") -> list[str]:
        rows = await self._database.fetch(
            "SELECT session_id FROM seeds WHERE template = ? AND template_created_at = ? ORDER BY rowid",
            identity(template),
        )
        return [session_id for (session_id,) in rows]

    async def record_run(self, session_id: str, command: ShellCommand, *, passed: bool) -> None:
        await self._database.execute(
            "INSERT OR REPLACE INTO command_runs SELECT ?, id, ?, ? FROM sessions WHERE id = ?",
            (_hashed(command), passed, time.time(), session_id),
        )

    async def stale(self, template: "Template", project: str) -> list[str]:
        """Its commands whose latest run in the project, since it was made, failed."""
        found = []
        for command in filter(None, (command_of(each.tool_name, each.arguments) for each in template.examples)):
            rows = await self._database.fetch(
                """SELECT passed FROM command_runs JOIN sessions ON sessions.id = session_id
                WHERE command = ? AND project = ? AND command_runs.ended_at > ?
                ORDER BY command_runs.ended_at DESC LIMIT 1""",
                (_hashed(command), well_formed(project), template.created_at),
            )
            found += [command.text] if rows and not rows[0][0] else []
        return found

    async def tallies(self, project: str) -> dict[Identity | None, Tally]:
        """A project's sessions by the template that seeded them; under None, the unseeded ones."""
        count = "(SELECT count(*) FROM messages WHERE session_id = sessions.id AND undone = 0 AND {})".format
        rows = await self._database.fetch(
            f"""SELECT template, template_created_at, count(*), sum({count("role = 'assistant'")}),
                sum({count("role = 'tool'")}), sum({count("role = 'tool' AND outcome = 'ok'")})
            FROM sessions LEFT JOIN seeds ON seeds.session_id = sessions.id WHERE project = ? GROUP BY 1, 2""",
            (well_formed(project),),
        )
        return {None if row[0] is None else (row[0], row[1]): Tally(*row[2:]) for row in rows}


def _hashed(command: ShellCommand) -> str:
    return hashlib.sha256(well_formed(command.text).encode()).hexdigest()


def identity(template: "Template") -> Identity:
    return template.name, template.created_at
