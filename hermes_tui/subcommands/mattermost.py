"""`hermes-tui mattermost`: the bot, in the foreground, until it is told to stop."""

import argparse
import logging
from pathlib import Path

from agent.settings import Settings
from hermes_tui.console import note, progress_printer, until_signalled


class _Console(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(self.format(record))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Set MATTERMOST_URL, MATTERMOST_TOKEN and MATTERMOST_ALLOWED_USERS. It works in the current folder."


async def run(arguments: argparse.Namespace, settings: Settings) -> int:
    from agent.options import Options
    from agent.runtime import Runtime
    from hermes_tui.gateways.mattermost.bot import serve
    from hermes_tui.gateways.mattermost.settings import read_bot_settings
    from hermes_tui.hosting.host import SessionHost

    bot_settings = read_bot_settings(settings)
    log = logging.getLogger("hermes_tui.gateways.mattermost")
    log.setLevel(logging.INFO)
    log.addHandler(_Console())

    async def work() -> None:
        async with Runtime(settings, progress_printer()) as runtime, SessionHost(runtime):
            await serve(runtime, bot_settings, Options(Path.cwd(), tools=arguments.tools))

    await until_signalled(work())
    return 0
