"""Which template seeds a new session, and why."""

import math
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from agent.common.text import one_line
from agent.configuration.home import project_identity
from agent.templates.library import Shelf
from agent.templates.render import cost
from agent.templates.template import TaskType, Template
from agent.templates.words import meaningful_words, stem

PURPOSE_WEIGHT = 3  # a word of the name, description or opening request, against one in a call's arguments
# A match must share this much with the message, as a cosine. A long opening request counts as a short one.
LEAST_LIKENESS, LONGEST_PURPOSE = 0.3, 12
# Requests of every kind have these, so they say nothing about which template fits.
_EVERYDAY = "add change code commit file first last many new project run time today update work"


@dataclass(frozen=True)
class Seed:
    template: Template
    reason: str

    def __str__(self) -> str:
        template = self.template
        return f"{template.name} ({template.task_type}): {self.reason}, about {cost(template):,} tokens"


def requested(shelf: Shelf, name: str, task_type: TaskType | None) -> Seed | None:
    """The named template, else the newest of the type, wherever it was made."""
    if name:
        return Seed(shelf.named(name), "asked for by name")
    newest = next((template for template in shelf.templates if template.task_type == task_type), None)
    return Seed(newest, f"the newest {task_type} template") if newest else None


def best(shelf: Shelf, project: Path, first_message: str) -> Seed | None:
    """The best match for the message, else the project's newest. Never one that was made in another project."""
    here = project_identity(project)
    own = [template for template in shelf.templates if template.project and _made_in(template) == here]
    unplaced = [template for template in shelf.templates if not template.project]
    if match := _best_match([*own, *unplaced], first_message):
        return match
    return Seed(own[0], "the newest made in this project") if own else None


def _made_in(template: Template) -> Path:
    """A project and its worktrees share their templates, also after a worktree has been removed."""
    folder = Path(template.project)
    return project_identity(folder) if os.path.exists(folder) or folder.parent.name == ".worktrees" else folder


def _best_match(templates: Sequence[Template], message: str) -> Seed | None:
    """The highest sum over shared words, where a word that few templates have counts for more. The first wins a tie."""
    asked = {stem(word): word for word in meaningful_words(message)}
    for word in _EVERYDAY.split():
        asked.pop(stem(word), None)
    if not asked:
        return None
    shared = [_shared(_weights(template), asked) for template in templates]
    holders = Counter(root for weights in shared for root in weights)
    winner, best_score = None, 0.0
    for template, weights in zip(templates, shared, strict=True):
        scores = {root: weight * math.log(1 + len(templates) / holders[root]) for root, weight in weights.items()}
        if (score := math.fsum(scores.values())) > best_score:
            words = ", ".join(asked[root] for root in sorted(scores, key=lambda root: -scores[root])[:3])
            winner, best_score = Seed(template, f"the best match for your message ({one_line(words, 60)})"), score
    return winner


def _shared(weights: dict[str, int], asked: dict[str, str]) -> dict[str, int]:
    """The weights of the words that the message shares. Empty when they are so few that it may be chance."""
    shared = {root: weight for root, weight in weights.items() if root in asked}
    purpose = min(LONGEST_PURPOSE, list(weights.values()).count(PURPOSE_WEIGHT))
    return shared if len(shared) >= LEAST_LIKENESS * math.sqrt(len(asked) * purpose) else {}


def _weights(template: Template) -> dict[str, int]:
    arguments = (e.arguments.values() if isinstance(e.arguments, dict) else [e.arguments] for e in template.examples)
    calls = " ".join(str(value)[:200] for values in arguments for value in values)
    purpose = f"{template.name} {template.description} {template.opening_request}"
    weighted = ((calls, 1), (purpose, PURPOSE_WEIGHT))
    return {stem(word): weight for text, weight in weighted for word in meaningful_words(text)}
