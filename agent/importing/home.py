"""One import, from start to end."""

import asyncio
from pathlib import Path

from agent.common.text import well_formed
from agent.errors import UserError
from agent.importing import files
from agent.importing.job import Job, Summary
from agent.importing.sessions import bring_sessions
from agent.importing.settings import bring_settings
from agent.importing.source import is_home
from agent.llm.local.progress import Progress, Report
from agent.settings import Settings
from agent.store import Store
from agent.store.locks import lock_file

_PARTS = {
    "Settings": bring_settings,
    "Memory": files.bring_memory,
    "SOUL.md": files.bring_soul,
    "Skills": files.bring_skills,
    "Templates": files.bring_templates,
}
_NOT_BROUGHT = {
    "auth.json": "provider logins cannot be moved; use an API key",
    "cron": "scheduled jobs are not run here",
    "hooks": "gateway hooks are not run here; the shell hooks of config.yaml are",
    "plugins": "plugins are not run here",
    "pending": "changes that still wait for approval; settle them in Hermes Agent, then import again",
    "honcho.json": "set the HONCHO_ variables in .env instead",
    "mem0.json": "set the MEM0_ variables in .env instead",
}


async def import_home(settings: Settings, source: Path, report: Report) -> Summary:
    summary = Summary(await asyncio.to_thread(_checked, source, settings))
    try:
        lock = await asyncio.to_thread(lock_file, settings.home.locks / "import.lock", wait=False)
    except BlockingIOError:
        raise UserError("Another import is running. Wait for it to end.") from None
    with lock:
        async with Store(settings.home) as store:
            rows = await store.database.fetch("SELECT kind, name, theirs FROM imported")
            job = Job(settings, summary, {(kind, name): theirs for kind, name, theirs in rows})
            for part, bring in _PARTS.items():
                report(Progress(f"Importing {part if '.' in part else part.lower()}"))
                with summary.trying(part):
                    await asyncio.to_thread(bring, job)
                async with store.database.transaction() as transaction:
                    brought = [(kind, well_formed(name), theirs) for (kind, name), theirs in job.brought.items()]
                    await transaction.executemany("INSERT OR REPLACE INTO imported VALUES (?, ?, ?, '')", brought)
            with summary.trying("Sessions"):
                await bring_sessions(job, store, report)
    with summary.trying("Other files"):
        await asyncio.to_thread(_list_the_rest, summary)
    return summary


def _checked(source: Path, settings: Settings) -> Path:
    try:
        source = source.expanduser().resolve()
        if not is_home(source):
            found = "holds no config.yaml, state.db, memories or skills" if source.is_dir() else "is not a folder"
            raise UserError(f"{source} {found}. Give --from the home of Hermes Agent, usually ~/.hermes.")
    except (OSError, RuntimeError) as error:
        raise UserError(f"Cannot read {source}: {error}.") from error
    if settings.home.path.resolve().is_relative_to(source):
        raise UserError(f"The home of hermes-tui is in {source}, which is never written. Move HERMES_TUI_HOME.")
    return source


def _list_the_rest(summary: Summary) -> None:
    for name, why in _NOT_BROUGHT.items():
        path = summary.source / name
        if path.is_file() or any(file.is_file() for file in path.rglob("[!.]*")):
            summary.leave(name, why)
    parent = summary.source.parent
    for profile in sorted(parent.glob("*") if parent.name == "profiles" else summary.source.glob("profiles/*")):
        if profile != summary.source and is_home(profile):
            summary.leave(f"Profile {profile.name}", f"bring it with `hermes-tui import --from {profile}`")
    if parent.name == "profiles" and is_home(parent.parent):
        summary.leave("The default profile", f"bring it with `hermes-tui import --from {parent.parent}`")
