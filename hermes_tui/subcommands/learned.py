"""`hermes-tui learned`: see what was written to memory and skills, and undo it."""

import json
import sys
from argparse import SUPPRESS, ArgumentParser, Namespace

from agent.settings import Settings


def add_arguments(parser: ArgumentParser) -> None:
    as_json = "list as an array, with each file before and after"
    parser.add_argument("--json", action="store_true", help=as_json)  # plain `learned` is `learned list`
    verbs = parser.add_subparsers(dest="verb", metavar="ACTION")
    listing = verbs.add_parser("list", aliases=["ls"], help="list the journal, newest first")
    listing.add_argument("--json", action="store_true", default=SUPPRESS, help=as_json)
    for name, summary in (
        ("diff", "show what an entry changed, and why"),
        ("undo", "take an entry back; by default the newest one in force"),
        ("accept", "apply an entry that is staged, rejected or undone"),
        ("reject", "turn down a staged entry"),
    ):
        verb = verbs.add_parser(name, help=summary, description=summary)
        verb.add_argument("number", metavar="N", type=int, nargs="?" if name == "undo" else None)


async def run(arguments: Namespace, settings: Settings) -> int:
    from agent.learning.journal import Journal
    from agent.store import Store

    async with Store(settings.home) as store:
        journal = Journal(settings, store.database)
        match arguments.verb:
            case "diff":
                print((await journal.rows.get(arguments.number)).details())
            case "undo":
                print((await journal.undo(arguments.number)).line)
            case "accept":
                print((await journal.accept(arguments.number)).line)
            case "reject":
                print((await journal.reject(arguments.number)).line)
            case _ if arguments.json:
                print(json.dumps([entry.to_json() for entry in await journal.entries()], indent=2))
            case _:
                if entries := await journal.entries():
                    print("\n".join(entry.line for entry in entries))
                else:
                    print("Nothing has been learned yet.", file=sys.stderr)
    return 0
