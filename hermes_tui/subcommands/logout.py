"""`hermes-tui logout`: removes a provider's key or tokens."""

import argparse
import asyncio

from agent.settings import Settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("provider", metavar="PROVIDER", help="such as chatgpt or openrouter")


async def run(arguments: argparse.Namespace, settings: Settings) -> int:
    from agent.onboarding import accounts

    print(await asyncio.to_thread(accounts.log_out, settings, accounts.provider_named(arguments.provider)))
    return 0
