"""What a program can use of a release: names, signatures, flags, routes and JSON events.

To record a release, run this file with that release installed: `python surface.py > VERSION.json`.
"""

import argparse
import ast
import inspect
import json
import pkgutil
import re
from importlib import import_module
from pathlib import Path


def parameters(function):
    """Each as `name`, with `=` after it if it has a default and `*` before it if it is given by keyword only."""
    marks = {
        inspect.Parameter.KEYWORD_ONLY: "*",
        inspect.Parameter.VAR_POSITIONAL: "...",
        inspect.Parameter.VAR_KEYWORD: "**",
    }
    listed = inspect.signature(function).parameters.values()
    return " ".join(marks.get(p.kind, "") + p.name + "=" * (p.default is not p.empty) for p in listed)


def shape(value):
    """The parameters of a function, and None for anything else."""
    return parameters(value) if inspect.isfunction(value) or inspect.ismethod(value) else None


def fields(kind):
    """The public attributes that a class of ours, or one of its bases, sets on its instances."""
    ours = [base for base in kind.__mro__ if base.__module__.startswith(("agent.", "hermes_tui."))]
    assigned = re.findall(
        r"self\.([a-z]\w*)(?=(?:: [^=\n]+)?(?:, self\.\w+)* = )", "".join(map(inspect.getsource, ours))
    )
    return {*assigned, *(name for base in ours for name in inspect.get_annotations(base) if name[0] != "_")}


def _defined(body):
    for node in body:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            yield node.name, node
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                yield from ((name.id, node) for name in ast.walk(target) if isinstance(name, ast.Name))


def _names(module):
    for name, node in _defined(ast.parse(Path(module.__file__).read_text()).body):
        if name.startswith("_") or type(value := getattr(module, name)).__name__ in ("TypeVar", "Logger"):
            continue
        yield name, shape(value)
        if isinstance(node, ast.ClassDef):
            yield from ((f"{name}.{field}", None) for field in sorted(fields(value)))
            methods = [method for method, _ in _defined(node.body) if not method.startswith("_")]
            for method in methods + ["__init__"] * (
                "__init__" in vars(value) and not getattr(value, "_is_protocol", False)
            ):
                yield f"{name}.{method}", shape(getattr(value, method, None))


def modules():
    found = {}
    for package in map(import_module, ("agent", "hermes_tui")):
        below = [each.name for each in pkgutil.walk_packages(package.__path__, f"{package.__name__}.")]
        found |= {name: dict(_names(import_module(name))) for name in [package.__name__, *below]}
    return found


def flags():
    """Each flag, argument and choice, after the words of its subcommand."""
    from hermes_tui import cli

    def walk(words, parser):
        for action in parser._actions:
            for name in action.option_strings or [action.dest]:
                yield f"{words} {name}"
                yield from (f"{words} {name} {choice}" for choice in action.choices or ())
            if isinstance(action, argparse._SubParsersAction):
                for name, below in action.choices.items():
                    yield from walk(f"{words} {name}", below)

    found = list(walk("hermes-tui", cli.main_parser()))
    for name in cli.SUBCOMMANDS:
        cli.describe_subcommand(name, parser := argparse.ArgumentParser())
        found += walk(f"hermes-tui {name}", parser)
    return sorted(set(found))


def routes():
    """From the API's own description, which another test holds to the routes that are served."""
    from hermes_tui.gateways.runs_api.server import description

    paths = description()["paths"]
    return sorted(f"{verb.upper()} {path}" for path in paths for verb in paths[path] if verb != "parameters")


def commands():
    from agent.commands.registry import BUILT_IN

    return sorted(name for command in BUILT_IN for name in (command.name, *command.aliases))


def json_events():
    from agent import events as e
    from agent.messages import AssistantMessage, ToolMessage, Usage, UserMessage

    usage, said = Usage(10, 2, 4, 0.5), UserMessage("hi")
    samples = [
        *(e.TurnStarted(said), e.UserSpoke(said), e.InboxChanged(("a",), ("b",)), e.RequestStarted()),
        *(e.TextDelta("a"), e.ReasoningDelta("b"), e.CallBegun("patch"), e.Retrying(1, 5, 0.5, "Busy.")),
        e.ReplyCompleted(AssistantMessage("done")),
        e.ToolStarted("c1", "terminal", "ls", {"command": "ls"}, "c0"),
        e.ToolOutput("c1", "a.txt"),
        e.ToolCompleted(ToolMessage("c1", "terminal", "{}", "failed", "shown", duration=0.25)),
        e.ApprovalRequested("r1", "c1", "terminal", "It writes.", "touch a", "+a", (), ("touch",)),
        *(e.ApprovalAnswered("r1", "always"), e.QuestionAsked("q1", "Which?", ("a",)), e.QuestionAnswered("q1", "a")),
        *(e.TodosChanged((e.Todo("1", "Test", "pending"),)), e.UsageReported(usage, "review")),
        *(e.CompactionStarted(), e.Compacted("so far", 9, 3), e.Learned("Saved."), e.Notice("Mind.", "warning")),
        *(e.SessionChanged(), e.Rewound(2), e.TurnCompleted("done", usage), e.TurnFailed("No."), e.TurnCancelled()),
    ]
    forms = {type(event).__name__: e.to_json(event, "run_1") for event in samples}
    return json.loads(json.dumps({name: form and form | {"timestamp": 0} for name, form in forms.items()}))


if __name__ == "__main__":
    print(json.dumps({part.__name__: part() for part in (modules, flags, routes, commands, json_events)}, indent=0))
