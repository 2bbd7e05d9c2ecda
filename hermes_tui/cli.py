"""The command line. It imports nothing else until it knows what was asked, so that `--help` is instant."""

import argparse
import sys

from hermes_tui import __version__

SUBCOMMANDS = {
    "attach": "open the app on a live session, whichever process holds it",
    "sessions": "list, search, export or delete stored sessions",
    "templates": "list, show, extract, delete or try out session templates",
    "review": "look through a session now for things worth remembering",
    "learned": "see and undo what was written to memory and skills",
    "import": "bring in a Hermes Agent home",
    "serve": "serve the HTTP runs API",
    "acp": "serve an editor over the Agent Client Protocol",
    "mattermost": "run the Mattermost bot",
    "login": "sign in to a provider, or save its API key",
    "logout": "remove a provider's key or tokens",
    "doctor": "check the set-up, and say how to mend it",
    "completion": "print a shell completion script",
}
_RUN_THE_AGENT = ("review", "serve", "acp", "mattermost", "doctor")


def main(argv: list[str] | None = None) -> int:
    words = sys.argv[1:] if argv is None else argv
    if (index := _subcommand_index(words)) is None:
        parser = main_parser()
        arguments = parser.parse_args(words)
        if arguments.json and arguments.print is None:
            parser.error("--json goes with -p")
        if arguments.until is not None and not arguments.until.strip():
            parser.error("--until needs a command")
        if arguments.resume is True:
            if arguments.print is not None:
                parser.error("with -p, -r needs a session's id or title")
            arguments.resume, arguments.prompt = None, ["/resume"]
    else:
        parser = argparse.ArgumentParser(f"hermes-tui {words[index]}", description=SUBCOMMANDS[words[index]])
        describe_subcommand(words[index], parser)
        if words[index] == "attach":  # it runs the app
            parser.set_defaults(**vars(main_parser().parse_args([])))
        arguments = parser.parse_args(words[:index] + words[index + 1 :])

    from hermes_tui.launch import launch

    # Not for a program that calls this with words of its own: its process would be replaced.
    if argv is None and not arguments.run and arguments.print is None:
        from hermes_tui.hosting import foreground

        return foreground.detachable(lambda: launch(arguments))
    return launch(arguments)


def main_parser(*, takes_prompt: bool = True) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "hermes-tui",
        usage="%(prog)s [options] [PROMPT]\n       %(prog)s COMMAND [options]",
        description="A terminal agent that you can talk to while it works.",
        epilog="commands:\n" + "\n".join(f"  {name:22}{summary}" for name, summary in SUBCOMMANDS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.set_defaults(run=None)
    add = parser.add_argument
    if takes_prompt:
        add("prompt", nargs="*", metavar="PROMPT", help="the first message")
    add("-p", "--print", nargs="?", const="", metavar="PROMPT", help="one turn without the UI; piped input is appended")
    add("--json", action="store_true", help="with -p: one event a line")
    add("--until", metavar="COMMAND", help="go on until this check passes; with -p, exit 1 if it never does")
    session = parser.add_mutually_exclusive_group().add_argument
    session("-c", "--continue", action="store_true", dest="continue_", help="continue this folder's last session")
    session("-r", "--resume", nargs="?", const=True, metavar="ID_OR_TITLE", help="resume a session; alone, choose one")
    add("-w", "--worktree", metavar="NAME", help="work in a git worktree of this name, on a branch of its own")
    _add_agent_flags(parser)
    seed = parser.add_mutually_exclusive_group().add_argument
    seed("--template", default="", metavar="NAME", help="seed a new session with this template")
    seed("--template-type", default="", metavar="TYPE", help="seed it with the newest template of this type")
    seed("--no-template", action="store_true", help="seed it with none")
    add("-V", "--version", action="version", version=f"%(prog)s {__version__}")
    return parser


def describe_subcommand(name: str, parser: argparse.ArgumentParser) -> None:
    from importlib import import_module

    module = import_module(f"hermes_tui.subcommands.{'import_' if name == 'import' else name}")
    if name in _RUN_THE_AGENT:
        _add_agent_flags(parser)
    module.add_arguments(parser)
    parser.set_defaults(run=module.run)


def _add_agent_flags(parser: argparse.ArgumentParser) -> None:
    model = parser.add_mutually_exclusive_group().add_argument
    model("-m", "--model", default="", metavar="M", help="the model, as NAME or PROVIDER:NAME")
    model("--local", nargs="?", const="", metavar="GGUF", help="run a model on this machine")
    parser.add_argument("--tools", type=_names, metavar="A,B", help="offer only these tools")
    mode = parser.add_mutually_exclusive_group().add_argument
    modes = ("ask", "edits", "sandbox", "auto", "plan")
    mode("--mode", type=str.lower, choices=modes, help="what needs approval (default: sandbox in the app, else ask)")
    mode("--yolo", action="store_const", const="auto", dest="mode", help="the same as --mode auto")


def _names(text: str) -> tuple[str, ...]:
    return tuple(text.replace(",", " ").split())


def _subcommand_index(words: list[str]) -> int | None:
    """Where the subcommand is, if the first word that is no flag or flag's value names one."""
    if {"-p", "--print"} & set(words):
        return None
    for index, word in enumerate(words):
        if word in SUBCOMMANDS and _are_whole_flags(words[:index]):
            return index
    return None


def _are_whole_flags(words: list[str]) -> bool:
    parser = main_parser()
    parser.exit_on_error = False
    try:
        arguments, _ = parser.parse_known_args(words)
    except argparse.ArgumentError:
        return False  # the last flag still needs its value
    return not (arguments.prompt or arguments.resume is True or "--" in words)
