"""What a user is shown before files are restored."""

from dataclasses import dataclass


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
