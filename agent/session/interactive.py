"""Tells which of the user's `!` commands talk to a person, and so must be given the terminal.

It goes by names. A wrong yes costs little, since the output is kept either way. After a wrong no, `/terminal` helps.
"""

import re
import shlex
from collections.abc import Iterator

_ALWAYS = re.compile(
    r"n?vim?|view|n?vimdiff|nano|pico|emacs|hx|helix|micro|kak|joe|ed|\$\{?(?:EDITOR|VISUAL|PAGER|SHELL)\}?"
    r"|less|more|most|man|[hb]?top|nvtop|watch|tig|lazygit|gitui|ncdu|ranger|yazi|nnn|mc|fzf|k9s|tmux|screen"
    r"|ssh|ssh-add|ssh-keygen|ssh-copy-id|sftp|mosh|telnet|ftp|sudo|sudoedit|su|doas|passwd|gdb|lldb|i?pdb3?"
)
_INTERPRETER = re.compile(
    r"(?:i?python|bpython|pypy|lua)[\d.]*|node|deno|irb|pry|ghci|R|julia|iex|erl|scala|jshell|bc|(?:ba|z|fi|da|k)?sh"
)
_DATABASE = re.compile(r"psql|pgcli|mysql|mariadb|mongosh")
_WRAPPER = re.compile(
    r"\w+=.*|\d+[smh]?|timeout|env|time|command|exec|nice|npx|uvx|uv|poetry|pipenv|pdm|bundle|run|if|then|else|do", re.S
)
# By the words that a command starts with: the arguments with which it asks.
_ASKS_WITH = {
    r"git (?:add|checkout|reset|restore|stash|clean|commit|rebase)": r"-[a-z]?[pie]|--(?:patch|interactive|edit.*)",
    r"git (?:rebase|merge|cherry-pick)": r"--continue",
    r"git config|crontab": r"-e|--edit",
    r"git": r"mergetool|difftool",
    r"docker|podman|kubectl": r"-it|-ti|--tty|login|edit",
    r"gh|glab|npm|pnpm|yarn|gcloud|az|aws|hf|huggingface-cli": r"login|configure|create",
    r"rm|cp|mv": r"-[a-zA-Z]*[iI][a-zA-Z]*",
    r"\S+": r"--pdb|--interactive",
    r"python\S*": r"i?pdb|shell|createsuperuser",
}
# And those with which it does not.
_ASKS_WITHOUT = {
    r"git commit": r"-[a-z]*[mFC].*|--(?:message|file|no-edit|fixup|dry-run).*",
    r"git tag -[as]": r"-[mF].*|--(?:message|file).*",
    r"(?:npm|yarn) init": r"-y|--yes",
}


def wants_terminal(line: str) -> bool:
    return any(_asks(words, is_fed=is_fed) for words, is_fed in _commands(line))


def _commands(line: str) -> Iterator[tuple[list[str], bool]]:
    """The words of each, and whether a pipe or a file is its input."""
    reader = shlex.shlex(line[:10_000], posix=True, punctuation_chars="();<>|&\n")
    reader.whitespace, reader.whitespace_split = " \t", True
    words: list[str] = []
    is_fed = False
    try:
        tokens = [*reader, ";"]
    except ValueError:  # an open quote, which the shell will name
        return
    for token in tokens:
        if token.startswith("<<"):  # what follows is a document, not commands
            return
        if token and not token.strip("();|&\n"):
            if words:
                yield words, is_fed or "<" in words
            words, is_fed = [], token in ("|", "|&")
        elif words or not _WRAPPER.fullmatch(token):
            words.append(token if words else token.rpartition("/")[2])


def _asks(words: list[str], *, is_fed: bool) -> bool:
    program, *arguments = words
    if {"--version", "-V", "--help"} & {*arguments}:
        return False
    if is_fed or _ALWAYS.fullmatch(program):
        return bool(_ALWAYS.fullmatch(program))
    if _INTERPRETER.fullmatch(program) and ({*arguments} <= {"-q", "-l", "-u"} or arguments[0] == "-i"):
        return True
    if _DATABASE.fullmatch(program):
        return not {"-c", "-e", "-f", "-l", "--eval"} & {*arguments}
    if program in ("sqlite3", "duckdb"):
        return sum(not word.startswith("-") for word in arguments) < 2
    if program == "read" or words == ["redis-cli"]:
        return True
    while program == "git" and arguments[:1] in (["-c"], ["-C"]):
        arguments = arguments[2:]
    text = " ".join([program, *arguments, ""])

    def matches(table: dict[str, str]) -> Iterator[bool]:
        for start, argument in table.items():
            if re.match(f"(?:{start}) ", text):
                yield any(re.fullmatch(argument, word, re.S) for word in arguments)

    return any(matches(_ASKS_WITH)) or not all(matches(_ASKS_WITHOUT))
