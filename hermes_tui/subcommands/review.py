"""`hermes-tui review [ID]`: review a stored session now."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from agent.errors import UserError
from agent.events import Learned
from agent.settings import Settings


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("session", metavar="ID", nargs="?", help="an id or a title; by default this folder's last")


async def run(arguments: Namespace, settings: Settings) -> int:
    from agent.learning.extension import Learning
    from agent.options import Options
    from agent.runtime import Runtime

    async with Runtime(settings) as runtime:
        if arguments.session:
            session = await runtime.store.sessions.find(arguments.session)
        elif recent := await runtime.store.sessions.list(cwd=str(Path.cwd()), scope="", limit=1):
            session = recent[0]
        else:
            raise UserError("This folder has no session to review. Give an id from `hermes-tui sessions list`.")
        options = Options(_folder(session.cwd), tools=arguments.tools, interactive=False, background_work=False)
        conversation = await runtime.resume(session.id, options)
        events = conversation.subscribe()
        try:
            if not await conversation.extension(Learning).schedule.review_now():
                print("Nothing to save.")
        finally:
            # A review that fails or is interrupted may have saved something first.
            await conversation.close()
            async for event in events:
                if isinstance(event, Learned):
                    print(event.summary)
    return 0


def _folder(stored: str) -> Path:
    return Path(stored) if Path(stored).is_dir() else Path.cwd()
