"""A project's own secrets, such as `.env`: which files hold them, and which of their values to hide. These block."""

import itertools
import os
import re
from collections.abc import Iterator
from pathlib import Path

from agent.common.redaction import find_secret, is_secret_name, is_stand_in, known_secrets
from agent.policy.places import real

HIDDEN = "[secret hidden]"
MAX_FILE_CHARACTERS = 100_000
MAX_FOLDERS = 300
_NAMES = re.compile(
    r"(?!.*\b(example|sample|template|dist|defaults|schema)\b)"
    r"(\.env(\.[\w.-]+|-\w+)?(?<!\.d\.ts)|[\w.-]+\.env|\.envrc|\.dev\.vars|\.netrc|\.pypirc|\.pgpass|\.git-credentials"
    r"|id_(rsa|ecdsa|ed25519)|.*\.key|.*(key|private).*\.pem|\.?(secrets|credentials)\.(json|ya?ml|toml))",
    re.IGNORECASE,
)
_SETTING = re.compile(r"""\s*(?:export +)?["']?([\w.-]+)["']?\s*[=:]\s*(?:"([^"]*)"|'([^']*)'|(.*?)(?: +#.*)?$)""")
_BULKY = ("node_modules", "venv", "vendor", "target", "build", "dist", "__pycache__")
_SEARCHERS = ("grep", "egrep", "fgrep", "rg", "sed", "awk", "jq", "yq")  # a pattern comes before their files
_PRINTERS = (
    "< cat tac nl head tail less more bat rev cut paste sort uniq comm diff fold column expand od xxd hexdump strings "
    "base64"
)


def is_secret(path: Path, project: Path) -> bool:
    return os.path.isfile(path) and has_secret_name(path, project)


def has_secret_name(path: Path, project: Path) -> bool:
    named = _NAMES.fullmatch(path.name) or _NAMES.fullmatch(real(path).name)
    return bool(named or real(path) == real(project / ".env"))


def printed_by(script: str, folder: Path, project: Path) -> Iterator[Path]:
    """The secret files that a script names to a program that prints them. Other programs may load them."""
    from agent.policy.skim import skim

    for command in skim(script, folder):
        program, *rest = command.words
        operands = [word for word in rest if not word.startswith("-")]
        if program in _SEARCHERS:
            operands = operands if any(re.match("-[ef].|--regexp=", word) for word in rest) else operands[1:]
        elif program not in _PRINTERS.split():
            continue
        yield from (real(path) for word in operands for path in command.paths(word) if is_secret(path, project))


def files_in(project: Path, max_folders: int = MAX_FOLDERS) -> Iterator[Path]:
    """Those in the folders nearest the root."""
    folders = [str(project)]
    for folder in itertools.islice(folders, max_folders):
        try:
            entries = list(itertools.islice(os.scandir(folder), 2000))
        except OSError:
            continue  # unreadable, so it can show nothing
        for entry in entries:
            if not entry.is_dir(follow_symlinks=False):
                if _NAMES.fullmatch(entry.name):
                    yield Path(entry.path)
            elif not entry.name.startswith(".") and entry.name not in _BULKY:
                folders.append(entry.path)


def masks_for(path: Path) -> dict[str, str]:
    """Each text that would give a secret of this file away, with what to show in its place."""
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return {}
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        lines = file.read(MAX_FILE_CHARACTERS).splitlines()
    masks = {}
    for line in lines:
        if re.fullmatch(r"[\w+/]{32,}=*", line) and not line.isupper():  # a line of a key
            masks[line] = HIDDEN
        elif (setting := _SETTING.match(line)) and setting.lastindex and (value := setting[setting.lastindex]):
            name = setting[1]
            is_credential = is_secret_name(name) or find_secret(value) is not None
            if is_stand_in(value) or not (is_credential or known_secrets({}, {name: value})):
                continue
            before = line[: setting.start(setting.lastindex)].lstrip()
            masks |= {before + value: before + HIDDEN, f"{name}={value}": f"{name}={HIDDEN}"}
            # A password such as "postgres" is also a word, which other output must keep.
            if is_credential and len(value) >= (12 if value.isalpha() else 6):
                masks[value] = HIDDEN
    return masks
