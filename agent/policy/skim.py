"""A loose reading of any script: the commands that it seems to hold, wherever they stand in it.

`shell.parse` gives up on all that it cannot prove, which is right for allowing a command. This guesses, which is right
for warning about one. Never allow anything on its word.
"""

import glob
import itertools
import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tree_sitter import Node, Parser

from agent.policy.shell import BASH

MAX_NESTING = 3
MAX_MATCHES = 2000
_SHELLS = ("sh", "bash", "zsh", "dash")
# Programs that run the rest of their line, each with its options that take a value.
_LAUNCHERS = {
    **dict.fromkeys(("command", "builtin", "exec", "nohup", "setsid", "time", "busybox"), ""),
    "sudo": "-u -g",
    "env": "-u -C",
    "nice": "-n",
    "stdbuf": "-i -o -e",
    "timeout": "-k -s",
    "xargs": "-I -n -P -d -L",
}


@dataclass(frozen=True)
class Glimpse:
    source: str  # as the script has it
    words: tuple[str, ...]  # without quotes and launchers. A redirection is `>` or `<`, and its file
    folder: Path

    def paths(self, word: str) -> list[Path]:
        """What a word may name. The last part of each path is left as it is, even when it is a link."""
        word = os.path.expanduser(
            re.sub(r"^\$(PWD\b|\{PWD\}|\(pwd\))", ".", re.sub(r"^\$(HOME\b|\{HOME\})", "~", word))
        )
        if braces := re.fullmatch(r"([^{]*)\{([^{}]*,[^{}]*)\}([^{]*)", word):
            return [path for choice in braces[2].split(",") for path in self.paths(braces[1] + choice + braces[3])]
        names = list(itertools.islice(glob.iglob(word, root_dir=self.folder), MAX_MATCHES)) or [word]
        paths = [self.folder / name for name in names]
        return [Path(os.path.normpath(Path(os.path.realpath(path.parent), path.name))) for path in paths]


def skim(script: str, folder: Path, depth: int = 0) -> Iterator[Glimpse]:
    variables: dict[str, str] = {}
    pending = [Parser(BASH).parse(script.replace("\0", "").encode(errors="replace")).root_node]
    while pending:
        node = pending.pop()
        pending += reversed(node.children)
        if node.type == "variable_assignment":
            name, _, value = _text(node).partition("=")
            variables[name] = _unquoted(value, variables)[:4096]
        elif node.type == "file_redirect" and (target := node.child_by_field_name("destination")):
            operator = _text(node).lstrip("0123456789&").split()[0][:2]
            kind = "<" if operator[0] == "<" else ">>" if operator == ">>" else ">"
            yield Glimpse(_text(node), (kind, _unquoted(_text(target), variables)), folder)
        elif node.type == "command":
            parts = [*node.children_by_field_name("name"), *node.children_by_field_name("argument")]
            words = _launched([_unquoted(_text(part), variables) for part in parts])
            if words[:1] == ["cd"]:
                folder = Glimpse("", (), folder).paths(words[-1] if words[1:] else "~")[0]
            elif (inner := _inner_script(words)) and depth < MAX_NESTING:
                yield from skim(inner, folder, depth + 1)
            elif words:
                yield Glimpse(_text(node), tuple(words), folder)


def _text(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def _unquoted(word: str, variables: dict[str, str]) -> str:
    word = re.sub(r"\$\{?(\w+)\}?", lambda found: variables.get(found[1], found[0]), word)
    try:
        return " ".join(shlex.split(word)) if len(word) < 10_000 else word
    except ValueError:
        return word


def _launched(words: list[str]) -> list[str]:
    """`sudo -u me timeout 5 /bin/rm x` as `rm x`."""
    at = 0
    while at < len(words) and (valued := _LAUNCHERS.get(os.path.basename(words[at]))) is not None:
        at += 1
        while at < len(words) and re.match(r"-|\d|\w+=", words[at]):
            at += 2 if words[at] in valued.split() else 1
    if words[at : at + 2] in (["uv", "run"], ["poetry", "run"]):
        at += 2
    return [os.path.basename(words[at]) or words[at], *words[at + 1 :]] if at < len(words) else []


def _inner_script(words: list[str]) -> str:
    match words:
        case ["eval", *rest]:
            return " ".join(rest)
        case [shell, *rest] if shell in _SHELLS:
            return next((script for flag, script in itertools.pairwise(rest) if re.fullmatch(r"-\w*c", flag)), "")
    return ""
