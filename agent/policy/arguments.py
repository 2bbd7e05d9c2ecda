"""What a command's words come to on this disk: their expansions, and the paths that they name. These block."""

import glob
import itertools
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from agent.common.text import one_line
from agent.policy.places import real
from agent.policy.programs import Reader
from agent.policy.shell import Command, Unclear, Word

MAX_GLOB_MATCHES = 2000
MAX_GLOB_DEPTH = 3


def expand(word: Word, folder: Path) -> list[str]:
    """What bash makes of a word; for `?`, whose reach depends on the locale, all that it could."""
    home = os.path.expanduser("~")
    text = home + word.text[1:] if word.home else word.text
    if not word.glob:
        return [text]
    named = f"The pattern {one_line(word.text)}"
    parts = [part for part in word.glob.split("/") if "*" in part or "?" in part]
    if len(parts) > MAX_GLOB_DEPTH or any(part.startswith(".") and not part.strip(".*?") for part in parts):
        raise Unclear(f"{named} could match too much to judge.")  # `.*` can match `..`
    pattern = (glob.escape(home) + word.glob[1:] if word.home else word.glob).replace("?", "*")
    matches = sorted(itertools.islice(glob.iglob(pattern, root_dir=folder), MAX_GLOB_MATCHES + 1))
    if len(matches) > MAX_GLOB_MATCHES:
        raise Unclear(f"{named} matches too many files to judge.")
    if any(match.startswith("-") for match in matches):
        raise Unclear(f"{named} matches a file whose name would be taken for an option.")
    return [text, *matches] if "?" in word.text or not matches else matches


def destination(command: Command, folder: Path) -> Path:
    """Where a `cd` leads."""
    words = command.words
    if len(words) != 2 or words[1].glob or words[1].text[:1] in "-" or command.assignments or command.inputs:
        raise Unclear("The command changes folder in a way that cannot be followed.")
    target = folder / expand(words[1], folder)[0]
    if Path(os.path.normpath(target)) != real(target):  # after that, the shell's `..` is no longer the system's
        raise Unclear("The command changes folder through a symbolic link.")
    return real(target)


def without_git_options(words: Sequence[Word], folder: Path) -> tuple[Sequence[Word], Path]:
    """`git --no-pager -C sub log` as `git log` in `sub`."""
    while True:
        match words:
            case [Word("git") as git, Word("--no-pager"), *rest]:
                words = [git, *rest]
            case [Word("git") as git, Word("-C"), Word(glob="") as target, *rest]:
                words, folder = [git, *rest], real(folder / expand(target, folder)[0])
            case _:
                return words, folder


def paths_in(arguments: Sequence[str], folder: Path, reader: Reader | None) -> Iterator[Path]:
    """Every path that the arguments could name, values of options such as `-fFILE` and `--file=FILE` included."""
    may_be_pattern = bool(reader and reader.pattern)
    delimiter = reader.delimiter if reader else ""
    for previous, argument in itertools.pairwise(["", *arguments]):
        if delimiter and f"{delimiter}/" in (argument, previous + argument):
            continue
        guesses = [argument, argument.partition("=")[2]]
        if not argument.startswith("-"):
            if not may_be_pattern:
                yield real(folder / argument)
            may_be_pattern = False
        elif not argument.startswith("--"):
            guesses += [argument[n:] for n in range(2, len(argument)) if argument[1:n].isalnum()]
        # A reader can only read what exists. Another program might create it.
        yield from (real(folder / g) for g in guesses if g and (reader is None or os.path.lexists(folder / g)))
