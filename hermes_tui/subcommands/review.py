"""`hermes-tui review [ID]`: review a stored session now."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from agent.errors import UserError
from agent.settings import Settings


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("session", metavar="ID", nargs="?", help="an id or a title; by default this folder's last")


async def run(arguments: Namespace, settings: Settings) -> int:
    from agent.learning.stored_review import review_stored
    from agent.runtime import Runtime

    async with Runtime(settings) as runtime:
        if arguments.session:
            session = await runtime.store.sessions.find(arguments.session)
        elif recent := await runtime.store.sessions.list(cwd=str(Path.cwd()), scope="", limit=1):
            session = recent[0]
        else:
            raise UserError("This folder has no session to review. Give an id from `hermes-tui sessions list`.")
        if not await review_stored(runtime, session, session.folder(Path.cwd()), arguments.tools, print):
            print("Nothing to save.")
    return 0
