"""`hermes-tui acp`: the Agent Client Protocol on stdin and stdout, for editors."""

import argparse
import asyncio

from agent.settings import Settings
from hermes_tui.console import progress_printer, until_signalled


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "An editor starts this command itself. It ends when the editor closes its input."


async def run(arguments: argparse.Namespace, settings: Settings) -> int:
    from hermes_tui.gateways.acp.stdio import claim_stdio

    reader, writer = await claim_stdio()  # before anything that might print is loaded

    from agent.runtime import Runtime
    from hermes_tui.gateways.acp.server import serve
    from hermes_tui.hosting.host import SessionHost

    async def work() -> None:
        # A local model can take minutes to fetch and start, which is not worth finishing once the editor has left.
        task, left = asyncio.current_task(), asyncio.create_task(reader.ended.wait())
        if task and settings.local is not None:
            left.add_done_callback(lambda _: left.cancelled() or task.cancel())
        async with Runtime(settings, progress_printer()) as runtime, SessionHost(runtime):
            left.cancel()
            await serve(runtime, arguments.tools, reader, writer)

    await until_signalled(work())
    return 0
