"""Whether new words are about the same thing as a stored fact, as far as code can tell."""

import re

from agent.learning.evidence import telling
from agent.learning.own_words import words

_CLAUSE_END = re.compile(r"[,;.!?](?:\s|$)|[，；。]|\b(?:and|but)\b")
_WHO_SAID = re.compile(r"^[^:]* said: ")


def as_said(fact: str) -> str:
    return _WHO_SAID.sub("", fact)


def shared_topics(new: str, fact: str) -> set[str]:
    return _topics(new) & _topics(as_said(fact))


def covers(new: str, fact: str) -> bool:
    """Whether `new` speaks of every part of `fact`. If not, dropping the fact may lose something that is still true."""
    parts = [part for part in _CLAUSE_END.split(as_said(fact)) if _topics(part)] or [fact]
    return all(shared_topics(new, part) or _differs_by_a_word(new, part) for part in parts)


def _differs_by_a_word(new: str, part: str) -> bool:
    """As "Prefers pnpm" does from "Prefers npm"."""
    return len(set(words(part)) - set(words(new))) <= 1 < len(words(part))


def _topics(text: str) -> set[str]:
    """The starts of words, so that "lives" meets "live", and "edits" meets "editor"."""
    return {word.removesuffix("s")[:4] for word in telling(text) - {"always", "never"}}
