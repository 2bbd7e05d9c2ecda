"""What we know of programs: which only read, and which of their options make them write, run or follow links."""

import re
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Reader:
    short: str = ""  # the one-letter options that make it more than a reader
    long: str = ""  # and the long ones
    paths: bool = True  # its arguments may name files
    pattern: bool = False  # some arguments are patterns, which may look like paths
    delimiter: str = ""  # the option whose value may be a bare /


_PLAIN = "cat head tail nl tac rev paste comm cmp od stat readlink realpath df fold column expand"
_GREP = Reader("RS", "dereference-recursive", pattern=True)
READERS = {
    **dict.fromkeys(_PLAIN.split(), Reader()),
    **dict.fromkeys(["echo", "pwd", "true", "false", "basename", "dirname", "seq", "sleep", "tr"], Reader(paths=False)),
    **dict.fromkeys(["whoami", "id", "uname", "nproc", "which", "date"], Reader(paths=False)),
    **dict.fromkeys(["md5sum", "sha1sum", "sha256sum", "sha512sum", "shasum", "cksum"], Reader("c", "check")),
    **dict.fromkeys(["grep", "egrep", "fgrep"], _GREP),
    "test": Reader(),
    "printf": Reader("v", paths=False),
    "ls": Reader("L", "dereference"),
    "du": Reader("L", "dereference files0-from"),
    "wc": Reader("", "files0-from"),
    "tree": Reader("oRl"),
    "file": Reader("CfmzZp", "compile files-from magic-file uncompress uncompress-noreport preserve-date"),
    "sort": Reader("oT", "output temporary-directory compress-program files0-from", delimiter="-t"),
    "cut": Reader(delimiter="-d"),
    "uniq": Reader(),
    "diff": Reader("rl", "recursive paginate from-file to-file"),
    "rg": Reader("Lz", "pre hostname-bin follow search-zip", pattern=True),
    "find": Reader(pattern=True),
    "sed": Reader(pattern=True),
}

_GIT = Reader(
    "O",
    "output ext-diff textconv filters open-files-in-pager no-index show-signature help submodule recurse-submodules",
    pattern=True,
)
_GIT_READERS = (
    "status diff log show blame grep shortlog describe rev-parse rev-list merge-base ls-files ls-tree cat-file"
)
_GIT_LISTINGS = {
    "branch": r"-[arv]+|--(all|remotes|verbose|list|show-current|merged|no-merged|no-color|sort=.*)",
    "tag": r"-l|-n\d*|--(list|sort=.*)",
    "remote": r"-v|--verbose",
}
_FIND_ACTIONS = re.compile(r"-(delete|exec|execdir|ok|okdir|fprint.*|fls|follow|files0-from|[A-Z]*L[A-Z]*)")
_SED_REGEX = r"/(?:[^/\\[\n]|\\[^\n])*/"  # without brackets, inside which a / ends it for some seds and not for others
_SED_ADDRESS = rf"(?:\d+|\$|{_SED_REGEX})"
_SED_STEP = rf"(?:{_SED_ADDRESS}(?:,(?:{_SED_ADDRESS}|\+\d+))?)?(?:[pdq=]|s{_SED_REGEX}(?:[^/\\\n]|\\[^\n])*/[gpI]*)"
_SED_SCRIPT = re.compile(rf"{_SED_STEP}(?:; ?{_SED_STEP})*;?")

# Questions about what is installed. cargo, yarn and pnpm are left out: a project's files can choose what they start.
_PROBES = re.compile(
    r"(?:python[\d.]*|pip3?) (?:--version|-V)|(?:node|npm|ruby) (?:--version|-v)|go version|java --?version"
    r"|(?:git|uv|make|gcc|g\+\+|clang|cmake|docker|bash|rg) --version"
    r"|pip3? (?:(?:list|freeze)(?: --format=\w+)?|show(?: \w[\w.-]*)+)|command -v(?: \w[\w.+-]*)+"
)

_BUILTINS = (
    "source . eval exec builtin command time coproc pushd popd set shopt alias hash enable trap read mapfile readarray "
    "getopts let export declare typeset readonly local unset"
)
SHELL_CHANGERS = frozenset(_BUILTINS.split())

# "Always" on one of these allows it with other arguments too. They run the project's own code whatever they are given.
_RUNNER = r"(?:(?:uv|poetry|pdm) run |npx |(?:\./)?(?:\.?venv|node_modules)/\.?bin/)?"
_TASKS = re.compile(
    rf"{_RUNNER}(?:python[\d.]* -m )?"
    r"(?:pytest|unittest|mypy|pyright|flake8|pylint|eslint|prettier|jest|vitest|mocha)"
    rf"|{_RUNNER}(?:python[\d.]* manage\.py \w+|(?:python[\d.]*|node) (?!manage\.py)\w[\w/-]*\.(?:py|[cm]?js))"
    r"|(?:npm|pnpm|yarn|bun) (?:test|run \w[\w:.-]*)|cargo (?:build|check|test|clippy|fmt)|go (?:build|test|vet|fmt)"
)
# And these, which need not run any of it.
_CHORES = re.compile(
    rf"{_RUNNER}(?:python[\d.]* -m )?(?:ruff (?:check|format)|black|tsc)"
    r"|git (?:add|commit|checkout -b|switch -c)|mkdir|touch"
)
# Options with which a program commonly runs another, or loads settings that can.
_LAUNCHING = Reader(
    "",
    "exec toolexec vettool ldflags gcflags eval config script-shell node-options require import upload-pack "
    "receive-pack to-command checkpoint-action use-compress-program rsh python-executable basetemp",
)


def reader_for(arguments: Sequence[str]) -> Reader | None:
    """None unless this command line only reads. For git, the subcommand must come first."""
    if is_probe(arguments):
        return Reader(paths=False)
    program, *rest = arguments
    reader = _GIT if program == "git" else READERS.get(program)
    return reader if reader and not _option_among(rest, reader) and _reads_only(program, rest) else None


def is_probe(arguments: Sequence[str]) -> bool:
    return _PROBES.fullmatch(" ".join(arguments)) is not None and not any(" " in word for word in arguments)


def reads_folders(arguments: Sequence[str]) -> bool:
    """Whether a reader may read every file under a folder."""
    recursive = _option_among(arguments[1:], Reader("rd", "recursive directories"))
    return (
        arguments[0] == "rg" or list(arguments[:2]) == ["git", "grep"] or (arguments[0].endswith("grep") and recursive)
    )


def task_prefix(arguments: Sequence[str]) -> Sequence[str]:
    """The first words of a build or test command; empty for any other."""
    for count in range(1, 7):
        line = " ".join(start := arguments[:count])
        if (_TASKS.fullmatch(line) or _CHORES.fullmatch(line)) and not any(" " in word for word in start):
            return start
    return ()


def runs_project_code(arguments: Sequence[str]) -> bool:
    return _TASKS.fullmatch(" ".join(task_prefix(arguments))) is not None


def stays_within(prefix_length: int, arguments: Sequence[str]) -> bool:
    """Whether the words after an allowed prefix leave it the command that was allowed."""
    program, rest = arguments[0].rpartition("/")[2], arguments[prefix_length:]
    if program in READERS:
        return not rest or reader_for([program, *arguments[1:]]) is not None
    if program == "git" and rest:
        subcommand = arguments[1]
        launches = subcommand in ("config", "bisect", "submodule", "difftool", "mergetool", "filter-branch")
        short = {"rebase": "x", "clone": "uc", "grep": "O", "checkout": "f", "switch": "f"}.get(subcommand, "")
        if (
            subcommand.startswith("-")
            or (launches and prefix_length < 2)
            or _option_among(rest, Reader(short, _GIT.long))
        ):
            return False
    # Go writes long options with one dash.
    return not _option_among([f"-{word}" if program == "go" else word for word in rest], _LAUNCHING)


def _option_among(arguments: Sequence[str], options: Reader) -> bool:
    """Errs towards yes: a letter counts anywhere in a cluster, and a long option in any abbreviation."""
    for argument in arguments:
        if argument.startswith("--"):
            if (name := argument[2:].partition("=")[0]) and any(o.startswith(name) for o in options.long.split()):
                return True
        elif argument.startswith("-") and set(argument) & set(options.short):
            return True
    return False


def _reads_only(program: str, rest: list[str]) -> bool:
    match program, rest:
        case "git", [subcommand, *options] if subcommand in _GIT_LISTINGS:
            return all(re.fullmatch(_GIT_LISTINGS[subcommand], option) for option in options)
        case "git", _:
            return rest[:2] == ["stash", "list"] or (bool(rest) and rest[0] in _GIT_READERS.split())
        case "find", _:
            return not any(map(_FIND_ACTIONS.fullmatch, rest))
        case "sed", _:
            words = [word for word in rest if not re.fullmatch(r"-[nEr]+", word)]
            return bool(words and _SED_SCRIPT.fullmatch(words[0])) and not any(w.startswith("-") for w in words)
        case "uniq", _:  # a second file is written to
            operands = next((rest[n:] for n, word in enumerate(rest) if not re.match(r"-[^-]|--.", word)), [])
            return len(operands) <= 1
        case "test", _:  # other forms evaluate arithmetic, which can run a command
            return len(rest) == 2 and rest[0] in ("-e", "-f", "-d", "-s", "-x")
        case "date", _:
            return all(re.fullmatch(r"\+.*|-[uR]|-I\w*", word) for word in rest)
        case "printf", _:  # %n assigns to a variable
            return not any(re.search(r"%[^a-zA-Z%]*[hjlLtz]*n", word) for word in rest)
    return True
