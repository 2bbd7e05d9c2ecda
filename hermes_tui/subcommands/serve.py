"""`hermes-tui serve`: the HTTP runs API."""

import argparse
import asyncio
from pathlib import Path

from agent.settings import Settings
from hermes_tui import garbage
from hermes_tui.console import note, progress_printer, until_signalled


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--host", default="", metavar="H", help="the address to listen on (default: 127.0.0.1)")
    parser.add_argument("--port", type=_port, metavar="P", help="the port (default: 8642); 0 takes a free one")


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise argparse.ArgumentTypeError(f"a port is a number from 0 to 65535, not {text!r}")
    return int(text)


async def run(arguments: argparse.Namespace, settings: Settings) -> int:
    from agent.llm.client import preload
    from agent.options import Options
    from agent.runtime import Runtime
    from hermes_tui.gateways.runs_api.server import serving
    from hermes_tui.gateways.runs_api.settings import read_api_settings
    from hermes_tui.hosting.host import SessionHost

    api = read_api_settings(settings, arguments.host, arguments.port)

    async def serve() -> None:
        async with Runtime(settings, progress_printer()) as runtime, SessionHost(runtime):
            options = Options(Path.cwd(), tools=arguments.tools)
            await (await runtime.start(options)).close()  # a missing model or unknown tool fails now, not in each run
            await asyncio.to_thread(preload)
            async with serving(runtime, options, api) as url:
                garbage.keep_what_is_loaded()
                note(f"Serving the runs API at {url} from {options.cwd}, in mode {settings.mode}. Ctrl+C stops it.")
                if not api.host.startswith("127.") and api.host not in ("localhost", "::1"):
                    note("Other machines can reach it, and the key travels unencrypted: put a TLS proxy in front.")
                await asyncio.Event().wait()

    await until_signalled(serve())
    return 0
