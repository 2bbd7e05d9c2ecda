"""Which template seeds a new session, and why."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from agent.common.text import one_line
from agent.templates.library import Shelf
from agent.templates.render import cost
from agent.templates.template import TaskType, Template
from agent.templates.words import meaningful_words, stem

PURPOSE_WEIGHT = 3  # a word of the name, description or opening request, against one in a call's arguments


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
    own = [template for template in shelf.templates if template.project == str(project)]
    unplaced = [template for template in shelf.templates if not template.project]
    if match := _best_match([*own, *unplaced], first_message):
        return match
    return Seed(own[0], "the newest made in this project") if own else None


def _best_match(templates: Sequence[Template], message: str) -> Seed | None:
    """The highest sum over shared words, where a word that few templates have counts for more. The first wins a tie."""
    asked = {stem(word): word for word in meaningful_words(message)}
    if not asked:
        return None
    shared = [{root: weight for root, weight in _weights(t).items() if root in asked} for t in templates]
    holders = Counter(root for weights in shared for root in weights)
    winner, best_score = None, 0.0
    for template, weights in zip(templates, shared, strict=True):
        scores = {root: weight * math.log(1 + len(templates) / holders[root]) for root, weight in weights.items()}
        if (score := math.fsum(scores.values())) > best_score:
            words = ", ".join(asked[root] for root in sorted(scores, key=lambda root: -scores[root])[:3])
            winner, best_score = Seed(template, f"the best match for your message ({one_line(words, 60)})"), score
    return winner


def _weights(template: Template) -> dict[str, int]:
    arguments = (e.arguments.values() if isinstance(e.arguments, dict) else [e.arguments] for e in template.examples)
    calls = " ".join(str(value)[:200] for values in arguments for value in values)
    purpose = f"{template.name} {template.description} {template.opening_request}"
    weighted = ((calls, 1), (purpose, PURPOSE_WEIGHT))
    return {stem(word): weight for text, weight in weighted for word in meaningful_words(text)}
