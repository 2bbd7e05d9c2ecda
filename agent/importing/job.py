"""What the parts of one import share: where it reads, what earlier imports brought, and what to tell the user."""

import hashlib
import os
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from agent.common.text import counted, one_line
from agent.errors import UserError
from agent.settings import Settings

Key = tuple[str, str]  # kind and name


@dataclass
class Summary:
    source: Path
    added: Counter[str] = field(default_factory=Counter)  # by kind, in the singular
    updated: Counter[str] = field(default_factory=Counter)
    left_behind: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)  # parts that could not be read or written

    def lines(self) -> list[str]:
        """What came in."""
        found = [counted(count, kind) for kind, count in self.added.items()]
        found += [f"{counted(count, kind)} brought up to date" for kind, count in self.updated.items()]
        return found or ["Nothing new"]

    def leave(self, what: str, why: str) -> None:
        self.left_behind.append(one_line(f"{what}: {why}", 4000))

    @contextmanager
    def trying(self, what: str) -> Iterator[None]:
        """One part that fails does not stop the others."""
        try:
            yield
        except (UserError, OSError) as error:
            self.failures.append(one_line(f"{what}: {error}", 1000))


@dataclass
class Job:
    settings: Settings
    summary: Summary
    earlier: dict[Key, str]  # the fingerprint that each thing had when it was last brought
    brought: dict[Key, str] = field(default_factory=dict)

    @property
    def source(self) -> Path:
        return self.summary.source

    def record(self, key: Key, fingerprint: str = "") -> None:
        (self.summary.updated if key in self.earlier else self.summary.added)[key[0]] += 1
        self.brought[key] = fingerprint

    def outside_source(self, target: Path) -> Path:
        """`target`, unless a link would carry a write to it into the source."""
        if Path(os.path.realpath(target)).is_relative_to(self.source):
            raise UserError(f"{target} leads into {self.source}, which is never written. Remove the link.")
        return target


def fingerprint(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:32]
