"""`hermes-tui templates`: list, show, extract, delete and try session templates."""

import argparse
import json
from pathlib import Path

from agent.common.text import counted, printable
from agent.configuration.home import project_root
from agent.settings import Settings
from agent.store import Store
from agent.templates.extract import DEFAULT_EXAMPLES, DEFAULT_WINDOW, saved_message
from agent.templates.render import cost, listing, render
from agent.templates.service import Templates
from agent.templates.template import TYPES, task_type
from hermes_tui.console import note


def add_arguments(parser: argparse.ArgumentParser) -> None:
    # Plain `templates` is `templates list`, so both take its options.
    _list_options(parser, no_type=None, no_json=False)
    parser.set_defaults(act=_list)
    actions = parser.add_subparsers(metavar="ACTION")

    action = actions.add_parser("list", aliases=["ls"], help="list the templates, newest first")
    _list_options(action, argparse.SUPPRESS, argparse.SUPPRESS)

    action = actions.add_parser("show", help="print what the model would get from a template")
    action.add_argument("name", metavar="NAME")
    action.add_argument("--json", action="store_true", help="print its fields and the sessions that it seeded")
    action.set_defaults(act=_show)

    action = actions.add_parser("extract", help="make a template from a session")
    action.add_argument("session", metavar="ID_OR_TITLE")
    action.add_argument("--name", help="default: from the session's title")
    action.add_argument("--type", type=str.lower, choices=TYPES, help="default: the dominant kind of tool")
    _count(action, "--max-examples", DEFAULT_EXAMPLES, "keep at most so many calls")
    _count(action, "--window", DEFAULT_WINDOW, "read only the first so many messages", "--max-messages")
    action.set_defaults(act=_extract)

    action = actions.add_parser("delete", aliases=["rm"], help="delete the template of exactly this name")
    action.add_argument("name", metavar="NAME")
    action.set_defaults(act=_delete)

    action = actions.add_parser("eval", help="run tasks with and without a template; runs commands unasked")
    action.add_argument("names", metavar="NAME", nargs="+", help="several templates share the runs without one")
    action.add_argument("--tasks", type=Path, required=True, metavar="FILE", help="a list of prompt, folder and check")
    _count(action, "--runs", 3, "pairs of runs for each task")
    _count(action, "--max-rounds", 20, "model replies in one run")
    _count(action, "--timeout", 900, "seconds for one run, and again for its check")
    action.add_argument("-m", "--model", default="", metavar="M", help="the model, as NAME or PROVIDER:NAME")
    action.add_argument("--local", nargs="?", const="", metavar="GGUF", help="run a model on this machine")
    action.add_argument("--tools", metavar="A,B", help="offer only these tools")
    action.add_argument("--results", type=Path, metavar="FILE", help="add each run to this file, and skip those in it")
    action.add_argument("--json", action="store_true", help="print the figures and every run as JSON")
    action.set_defaults(act=None)


async def run(arguments: argparse.Namespace, settings: Settings) -> int:
    if arguments.act is None:
        from hermes_tui.subcommands.templates_eval import evaluate

        return await evaluate(arguments, settings)
    async with Store(settings.home) as store:
        await arguments.act(arguments, Templates(settings, store))
    return 0


async def _list(arguments: argparse.Namespace, service: Templates) -> None:
    shelf = await service.shelf()
    templates = shelf.of_type(arguments.type or "")
    uses = await service.uses(templates)
    for fault in shelf.faults:
        note(fault)
    if arguments.json:
        print(json.dumps([t.summary() | {"uses": uses[t.name], "tokens": cost(t)} for t in templates], indent=2))
    elif templates:
        print(listing(templates, uses))
    else:
        kind = f"{arguments.type} " if arguments.type else ""
        note(f"No {kind}templates yet. Make one with `hermes-tui templates extract ID_OR_TITLE`.")


async def _show(arguments: argparse.Namespace, service: Templates) -> None:
    template = (await service.shelf()).named(arguments.name)
    seeded = await service.seeded_sessions(template)
    if arguments.json:
        print(json.dumps(template.to_json() | {"seeded_sessions": seeded}, indent=2))
        return
    facts = {
        "Name": template.name,
        "Type": template.task_type,
        "Description": template.description,
        "Project": template.project,
        "From session": template.source_session,
        "Size": f"{counted(len(template.examples), 'example')}, about {cost(template):,} tokens",
        "Uses": str(len(seeded)),
    }
    header = "\n".join(f"{label}: {value}" for label, value in facts.items() if value)
    print(
        printable("\n\n".join([header, await service.observed(template, project_root(Path.cwd())), render(template)]))
    )


async def _extract(arguments: argparse.Namespace, service: Templates) -> None:
    session = await service.find_session(arguments.session)
    extraction = await service.extraction(session.id, window=arguments.window, max_examples=arguments.max_examples)
    kind = task_type(arguments.type) if arguments.type else None
    template = await service.save(extraction, extraction.kept, arguments.name, kind)
    print(saved_message(template, extraction.secrets(extraction.kept)))


async def _delete(arguments: argparse.Namespace, service: Templates) -> None:
    print(f"Deleted template {(await service.delete(arguments.name)).name}.")


def _list_options(parser: argparse.ArgumentParser, no_type: object, no_json: object) -> None:
    parser.add_argument("--type", type=str.lower, choices=TYPES, default=no_type, help="list only this type")
    parser.add_argument("--json", action="store_true", default=no_json, help="print an array of objects")


def _count(parser: argparse.ArgumentParser, flag: str, default: int, meaning: str, *aliases: str) -> None:
    def count(text: str) -> int:
        if not text.isdecimal() or not 1 <= int(text) <= 100_000:
            raise argparse.ArgumentTypeError(f"must be a whole number from 1 to 100000, not {text!r}")
        return int(text)

    parser.add_argument(flag, *aliases, type=count, default=default, metavar="N", help=f"{meaning} (default {default})")
