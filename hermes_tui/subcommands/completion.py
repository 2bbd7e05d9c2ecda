"""`hermes-tui completion SHELL`: a completion script, made from the real parsers."""

import argparse

from agent.settings import Settings
from hermes_tui.cli import SUBCOMMANDS, describe_subcommand, main_parser


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", choices=("bash", "zsh", "tcsh"))


async def run(arguments: argparse.Namespace, settings: Settings) -> int:
    import shtab

    parser = main_parser(takes_prompt=False)
    subparsers = parser.add_subparsers(metavar="COMMAND")
    for name, summary in SUBCOMMANDS.items():
        describe_subcommand(name, subparsers.add_parser(name, help=summary))
    print(shtab.complete(parser, arguments.shell))
    return 0
