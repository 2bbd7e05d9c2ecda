"""What a long job has to fetch, and how far it has come."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Download:
    name: str
    source: str
    size: int  # bytes still to fetch

    def __str__(self) -> str:
        return f"{self.name} from {self.source} ({size_in_words(self.size)})"


@dataclass(frozen=True)
class Progress:
    label: str
    done: int = 0
    total: int = 0  # 0: a wait of unknown length


Report = Callable[[Progress], None]


def size_in_words(size: int) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{max(1, round(size / 1e6))} MB"
