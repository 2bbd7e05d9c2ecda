"""`hermes-tui attach`: the app, opened on a session that another process holds."""

import argparse

run = None  # it is the app that runs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("attach", nargs="?", default="", metavar="ID", help="an id, its start or a title; else choose")
