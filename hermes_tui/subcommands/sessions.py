"""`hermes-tui sessions`: the stored sessions, from the command line."""

import argparse
import json
import time
from dataclasses import asdict

from agent.common.text import one_line, printable
from agent.errors import UserError
from agent.rooms.export import channels_that_heard, overheard_in
from agent.settings import Settings
from agent.store import Store
from agent.store.export import session_json, session_markdown
from agent.store.sessions import Session
from hermes_tui.console import note


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(verb="list", json=False)
    verbs = parser.add_subparsers(dest="verb", metavar="VERB")
    listing = verbs.add_parser("list", aliases=["ls"], help="newest first")
    search = verbs.add_parser("search", help="the sessions that hold some words")
    search.add_argument("text", nargs="+", metavar="TEXT")
    for lister in (listing, search):
        lister.add_argument("--json", action="store_true", help="an array of objects")
    export = verbs.add_parser("export", help="one JSON object, with messages in Chat Completions form")
    export.add_argument("id", metavar="ID_OR_TITLE")
    export.add_argument("--markdown", action="store_true", help="for reading instead")
    verbs.add_parser("delete", aliases=["rm"], help="remove one for good").add_argument("id", metavar="ID")


async def run(arguments: argparse.Namespace, settings: Settings) -> int:
    async with Store(settings.home) as store:
        match arguments.verb:
            case "export":
                session = await store.sessions.find(arguments.id)
                overheard = await overheard_in(session.id, store.database, settings)
                messages = [*overheard, *await store.sessions.messages(session.id)]
                if arguments.markdown:
                    print(printable(session_markdown(session, messages)), end="")
                else:
                    print(json.dumps(session_json(session, messages), indent=2))
            case "delete" | "rm":
                # Only a whole id: a title or the start of an id could name a session that was not meant.
                if (session := await store.sessions.find(arguments.id)).id != arguments.id:
                    raise UserError(f"Deleting takes a whole id. {arguments.id!r} looks like {session.id}.")
                await store.sessions.delete(session.id)
                note(f"Deleted {session.id} ({session.title}).")
            case "search":
                text = " ".join(arguments.text)
                found = await channels_that_heard(text, store, settings) + await store.search.sessions(text, limit=200)
                hits = sorted({hit.session.id: hit for hit in found}.values(), key=lambda hit: -hit.session.updated_at)
                rows = [(hit.session, {"snippet": hit.snippet}) for hit in hits]
                await _show(store, rows, arguments.json, "No session holds those words.")
            case _:
                listed = await store.sessions.list()
                await _show(store, [(session, {}) for session in listed], arguments.json, "No sessions yet.")
    return 0


async def _show(store: Store, rows: list[tuple[Session, dict[str, str]]], as_json: bool, if_empty: str) -> None:
    live = await store.sessions.live(session.id for session, _ in rows)
    if as_json:
        print(json.dumps([asdict(session) | {"live": session.id in live} | more for session, more in rows], indent=2))
        return
    for session, more in rows:
        when = time.strftime("%Y-%m-%d %H:%M", time.localtime(session.updated_at))
        title = one_line(session.title) + " (live)" * (session.id in live)
        print(f"{one_line(session.id, 200)}  {when}  {one_line(session.source):10}  {title}")
        if snippet := more.get("snippet"):
            print(f"    {snippet}")
    if not rows:
        note(if_empty)
