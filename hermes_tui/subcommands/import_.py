"""`hermes-tui import`: brings in a Hermes Agent home."""

import argparse
import asyncio
from pathlib import Path

from agent.common.text import printable
from agent.errors import UserError
from agent.settings import Settings
from hermes_tui.console import progress_printer


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--from", dest="source", type=Path, metavar="DIR", help="the home to read (default: $HERMES_HOME or ~/.hermes)"
    )


async def run(arguments: argparse.Namespace, settings: Settings) -> int:
    from agent.importing.home import import_home
    from agent.importing.source import find_source

    if not (source := arguments.source or await asyncio.to_thread(find_source, settings)):
        raise UserError("There is no Hermes Agent home in $HERMES_HOME or ~/.hermes. Name one with --from DIR.")
    summary = await import_home(settings, source, progress_printer())
    sections = {
        f"Imported from {summary.source}": summary.lines(),
        "Left behind": summary.left_behind,
        "Failed; mend these and import again": summary.failures,
    }
    blocks = ("\n  ".join([f"{heading}:", *lines]) for heading, lines in sections.items() if lines)
    print(printable("\n\n".join(blocks)))
    return int(bool(summary.failures))
