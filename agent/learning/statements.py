"""The easy way for a model to save: it picks one of the user's sentences, and answers narrow questions about it.

Small models cannot be trusted to word a fact or to fill in a call, so the sentence is kept as the user wrote it. The
questions show it alone, after a few examples. No tool output is in sight, and a long conversation cannot distract.
"""

import re
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass

from agent.learning.evidence import Source, telling
from agent.learning.own_words import LEFT_OUT, sentences, words
from agent.messages import AssistantMessage, Json, Message, UserMessage

MAX_LISTED = 40
MAX_PICKED = 8
MAX_CHARACTERS = 300
MAX_COMPARED = 4  # stored facts that a new one is held against


@dataclass(frozen=True)
class Question:
    task: str
    examples: dict[str, str]

    def about(self, text: str) -> list[Message]:
        pairs = [(UserMessage(shown), AssistantMessage(answer)) for shown, answer in self.examples.items()]
        return [*(message for pair in pairs for message in pair), UserMessage(text, origin="notice")]


Ask = Callable[[Question, str], Awaitable[str]]  # gives the first word of the model's answer, in lower case

KIND = Question(
    "Label each sentence that a user wrote to an assistant, with one word.\n"
    "user: a lasting fact, habit or standing wish of the user.\n"
    "project: a lasting rule or fact of their codebase.\n"
    "task: a request, question or wish for the present task.\n"
    "other: about someone else, a passing state, or chat.",
    {
        "Make the title bold.": "task",
        "I write all my notes in Markdown.": "user",
        "My boss always wants slides.": "other",
        "Our services log only in JSON.": "project",
        "I want it in a table this time.": "task",
        "Never call me sir.": "user",
        "I just got back from lunch.": "other",
        "No good, I'm left-handed.": "user",
    },
)
OUTDATES = Question(
    "Does the new statement by a user make the old note about them out of date? Answer yes or no.",
    {
        "Old: Drives a Fiat\nNew: I sold the car and cycle now.": "yes",
        "Old: Plays chess\nNew: I now work at night.": "no",
        "Old: Uses Firefox\nNew: I use Slack for chat.": "no",
        "Old: Likes bullet lists\nNew: Always write in full paragraphs.": "yes",
    },
)


def statements_in(sources: Iterable[Source]) -> list[Source]:
    """The user's latest sentences that could be kept as they stand."""
    found = [
        Source(sentence, speaker=source.speaker)
        for source in sources
        if not source.is_call
        for sentence in sentences(source.text)
        if len(words(sentence)) > 2 and len(sentence) <= MAX_CHARACTERS and LEFT_OUT not in sentence
    ]
    return list(dict.fromkeys(found))[-MAX_LISTED:]


def picked(reply: str, statements: Sequence[Source]) -> list[Source]:
    numbers = set(re.findall(r"\b\d+\b", reply))
    return [each for number, each in enumerate(statements, 1) if str(number) in numbers][-MAX_PICKED:]


async def write_for(statement: Source, stored: dict[str, list[str]], ask: Ask) -> Json | None:
    """The arguments of the `memory` call that keeps it, if it is worth keeping. `stored` has each target's facts."""
    if (target := await ask(KIND, statement.text)) not in ("user", "project"):
        return None
    target = target if target in stored or target == "user" else "memory"  # a chat room has no project
    if target not in stored or any(statement.text in fact for fact in stored[target]):
        return None
    content = f"{statement.speaker or 'The user'} said: {statement.text}"
    write = {"target": target, "action": "add", "content": content, "evidence": statement.text}
    # In a room, one person's words do not outdate another's.
    facts = [line for fact in reversed(stored[target]) for line in fact.split("\n") if statement.speaker in line]
    facts.sort(key=lambda fact: -len(telling(fact) & telling(statement.text)))
    for fact in facts[:MAX_COMPARED]:
        if await ask(OUTDATES, f"Old: {fact.removeprefix('The user said: ')}\nNew: {statement.text}") == "yes":
            return write | {"action": "replace", "old_text": fact}
    return write
