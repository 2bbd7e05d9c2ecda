"""What a call is for, told from its tool's name or its command's words. It is a guess that never allows anything."""

import re
import shlex
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from agent.templates.template import TYPES, TaskType

# The first row that shares a word with the name wins: `search_files` is file work, `search_code` research.
_TOOL_KINDS: tuple[tuple[TaskType, str], ...] = (
    ("general", "memory memories skill skills todo todos session clarify delegate"),
    ("browser", "browser playwright puppeteer selenium chrome devtools navigate click screenshot"),
    ("file", "file files filesystem directory dir folder patch glob grep ripgrep"),
    ("terminal", "terminal shell bash zsh powershell command cmd process tmux ssh"),
    ("research", "web search fetch crawl scrape url wikipedia arxiv docs documentation research"),
    ("code", "code python javascript repl jupyter notebook interpreter eval"),
)
_BARE_FILE_TOOLS = ("read", "write", "edit", "multiedit", "ls", "find", "cat")
MAX_CHARACTERS = 300  # a longer command is a script for one occasion
LOOP = ("set-up", "build", "test", "lint")
LOOKS, CHANGES, HIDDEN, PROBE = "only looks", "one-off change", "exit code hidden", "one-off check"

# The first row that shares a word with the command wins: `make test` tests, and `pip install pytest` sets up.
_PURPOSES = (
    ("set-up", "install sync venv bootstrap setup migrate configure"),
    ("lint", "lint ruff mypy pyright eslint prettier flake8 pylint clippy vet fmt format typecheck shellcheck"),
    ("test", "test tests pytest unittest runtests tox nox jest vitest mocha rspec phpunit ctest check verify"),
    ("build", "build make cmake ninja compile tsc gradle gradlew mvn generate"),
)
_LOOKING = """awk cat cut date diff du echo env file find grep head jq less ls nl printf ps pwd rg sed sleep sort stat
    tail tee tr tree true type uniq wc which"""
_TIDYING = "chmod cp ln mkdir mv rm touch"
_PREPARING = ("cd", "pushd", "export", "source", ".", "set")
_PASSING_ON = ("run", "exec", "-m", "env", "time", "timeout", "nice", "sudo")  # what follows says what really runs
_EDIT = re.compile(
    r"<<|\b(?:sed|perl) -\w*i|\b(?:echo|printf|cat)\b[^|;&]*>"
    r"|\bgit (?:add|apply|checkout|commit|merge|mv|push|rebase|reset|restore|rm|stash|switch|tag)\b"
)
_PROBE = re.compile(r"\b(?:python3?|node) -[ce]\b|^(?:test|\[|diff|grep -q\w*) ")  # a check only if it turns green
_GIT_LOOK = re.compile(r"git (?:--no-pager )?(?:blame|branch|diff|grep|log|ls-files|rev-parse|show|status)\b")
_FILTER = re.compile(r"(?:\s*2>&1|\s*\|\s*(?:head|tail|cat)\b[^|;&]*)+\s*$")
_SETTING = re.compile(r"\w+=")


@lru_cache(maxsize=1024)
def kind_of(tool: str) -> TaskType:
    if tool.lower() in _BARE_FILE_TOOLS:
        return "file"
    # In `mcp__server__tool` the tool's own name decides, and the server's only where that says nothing.
    for part in reversed(tool.split("__")):
        words = {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", part)}
        for kind, signs in _TOOL_KINDS:
            if not words.isdisjoint(signs.split()):
                return kind
    return "general"


def tool_mix(tools: Iterable[str]) -> list[tuple[TaskType, int]]:
    """Calls by kind, most first. A tie goes to the kind that comes first in `TYPES`."""
    counts = Counter(map(kind_of, tools))
    return sorted(((kind, counts[kind]) for kind in TYPES if counts[kind]), key=lambda item: -item[1])


def dominant_type(tools: Iterable[str]) -> TaskType:
    mix = tool_mix(tools)
    return mix[0][0] if mix else "general"


@dataclass(frozen=True)
class ShellCommand:
    text: str  # with its folder, and without a closing `| tail`
    purpose: str  # one of LOOP; "run" for other work; or LOOKS, CHANGES, HIDDEN or PROBE
    way: tuple[str, ...] = ()  # how it starts its program. `pytest -x a.py` and `pytest` share it; `CI=1 pytest` not

    @property
    def works(self) -> bool:
        return self.purpose in (*LOOP, "run")


def command_of(tool: str, arguments: Any) -> ShellCommand | None:
    """None for a call that is not a shell command, or that was left running and so has no verdict."""
    if tool.lower() not in ("terminal", "bash") or not isinstance(arguments, dict) or arguments.get("background"):
        return None
    if not isinstance(text := arguments.get("command"), str):
        return None
    if len(text) > MAX_CHARACTERS or "\n" in text.strip() or _EDIT.search(text):
        return ShellCommand(text, CHANGES)
    folder = arguments.get("workdir") or "."
    text = ("" if folder == "." else f"cd {shlex.quote(str(folder))} && ") + _FILTER.sub("", text).strip()
    if _PROBE.search(text):
        return ShellCommand(text, PROBE, (text,))
    lexer = shlex.shlex(text, posix=True, punctuation_chars=";&|")
    lexer.whitespace_split = True
    try:
        return _read(text, list(lexer))
    except ValueError:
        return ShellCommand(text, CHANGES)  # quoting that only a shell can follow


def _read(text: str, tokens: list[str]) -> ShellCommand:
    parts: list[list[str]] = [[]]
    joints = []
    for token in tokens:
        if token in ("&&", "||", ";", "|"):
            parts.append([])
            joints.append(token)
        else:
            parts[-1].append(token)
    programs = [next((word for word in part if not _SETTING.match(word) and word != "env"), "env") for part in parts]
    idle = {*_LOOKING.split(), *_TIDYING.split(), *_PREPARING}
    working = [n for n, part in enumerate(parts) if programs[n] not in idle and not _GIT_LOOK.match(" ".join(part))]
    if not working:
        return ShellCommand(text, LOOKS if set(_TIDYING.split()).isdisjoint(programs) else CHANGES)
    if {"||", ";"} & {*joints[working[-1] :]} or tokens[-1] == "&":
        return ShellCommand(text, HIDDEN)
    way = [word for part in parts[: working[-1]] for word in part] + _start_of(parts[working[-1]])
    named = (word for n in working for word in _start_of(parts[n]) if not _SETTING.match(word))
    words = set(re.findall(r"[a-z\d]+", " ".join(word.rpartition("/")[2] for word in named).lower()))
    purpose = next((purpose for purpose, signs in _PURPOSES if not words.isdisjoint(signs.split())), "run")
    return ShellCommand(text, "set-up" if way[-2:] == ["npm", "ci"] else purpose, tuple(way))


def _start_of(words: list[str]) -> list[str]:
    """Up to the program and its subcommand or script."""
    start: list[str] = []
    named = 0
    for word in words:
        if _SETTING.match(word) or word in _PASSING_ON or word[:1].isdigit():
            start.append(word)
        elif not word.startswith("-"):
            start.append(word)
            named += not re.fullmatch(r"(?:.*/)?(?:python[\d.]*|node|bash|sh|uv|poetry|npx)", word)
            if named == 2 or word.endswith(("pytest", "unittest", "jest", "vitest", "mypy")):
                break
    return start
