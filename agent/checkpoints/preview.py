"""What a user is shown before files are restored, and what the model is told of a revert."""

from dataclasses import dataclass

_BEFORE, _AFTER = "The user reverted this session's changes to ", ". Do not redo them unless asked."


def revert_notice(path: str) -> str:
    return f"{_BEFORE}{path}{_AFTER}"


def reverted_path(notice: str) -> str:
    """Empty for any other notice."""
    return notice.removeprefix(_BEFORE).removesuffix(_AFTER) if notice.startswith(_BEFORE) else ""


@dataclass(frozen=True)
class Kept:
    path: str
    reason: str  # a clause, such as "you have edited the same lines since"


@dataclass(frozen=True)
class RestorePreview:
    paths: tuple[str, ...]
    kept: tuple[Kept, ...]
    diff: str
    unsure: tuple[str, ...] = ()  # changed while commands of two sessions ran, so left alone unless ticked
