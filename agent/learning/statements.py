"""The easy way for a model to save: it picks one of the user's sentences, and answers narrow questions about it.

Small models cannot be trusted to word a fact or to fill in a call, so the sentence is kept as the user wrote it. The
questions show it alone, after a few examples. No tool output is in sight, and a long conversation cannot distract.
"""

import asyncio
import logging
import re
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass

from agent.errors import UserError
from agent.learning.evidence import Source, telling
from agent.learning.learner import Learner
from agent.learning.own_words import LEFT_OUT, sentences, words
from agent.learning.review_prompt import RECENT_ENTRIES
from agent.learning.writes import checked_memory, write_memory
from agent.messages import AssistantMessage, Json, Message, UserMessage

MAX_LISTED = 40
MAX_PICKED = 12
MAX_CHARACTERS = 300
MAX_COMPARED = 4  # stored facts that a new one is held against
_BARE_QUESTION = re.compile(r"[^,，]*[?？]")  # unlike "I use fish, so how do I do that?"
# Small models take "Google uses one repository" for a fact worth keeping, however they are asked. So a sentence with
# none of these words, as any in another language is, waits for the user's yes.
_NEAR_AT_HAND = {"i", "me", "we", "us", "our", "you", "your", "this", "here"}
logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Question:
    task: str
    examples: dict[str, str]

    def about(self, text: str) -> list[Message]:
        pairs = [(UserMessage(shown), AssistantMessage(answer)) for shown, answer in self.examples.items()]
        return [*(message for pair in pairs for message in pair), UserMessage(text, origin="notice")]


Ask = Callable[[Question, str], Awaitable[str]]  # gives the first word of the model's answer, in lower case

KIND = Question(
    """\
A user wrote a sentence to their assistant. Label it with one word.
user: who the user is, or what they always or never want. Still true next month.
convention: states a rule or fact of their codebase or team.
request: an order, question or wish for the present job only.
other: about another person, a passing event, or small talk.

Add a search box. = request
Our services log only in JSON. = convention
My boss always wants slides. = other
No, I work for a bank now. = user
Leave the cache off for the moment. = request
Don't ever delete my comments. = user
That link is broken. = other
Ich arbeite immer mit Linux. = user
I always pick SQLite for my apps. = user
Releases here are tagged by hand. = convention
I just got back from lunch. = other
Long lines tire me, as I am dyslexic. = user""",
    {
        "Explain threads and processes.": "request",
        "No good, I'm left-handed.": "user",
        "I want it in a table this time.": "request",
        "From now on, show me diffs in any repo.": "user",
    },
)
# A second look from another side: the two questions seldom make the same mistake.
LASTS = Question(
    """\
A user wrote a sentence. Is what it says about them, their wishes or their project permanent (still true next month), \
or temporary (one task or event, only supposed, or about others)? Answer with one word.

Name two sorting methods. = temporary
No, I work for a bank now. = permanent
Oh, I forgot to save it. = temporary
Quit padding your answers. = permanent
Use a loop for this function, it is clearer. = temporary
That won't do, our app must run on old phones. = permanent
If I moved to Spain, would I pay less? = temporary
Argh, I hate long names, short ones suit me. = permanent
Apple ships a new phone every year. = temporary
It always worked until now. = temporary
Nope, my keyboard is Dvorak. = permanent
I have a headache and a deadline. = temporary
Bill Gates likes to read on paper. = temporary
The docs here only build with tox. = permanent
Use C for this file, the board is tiny. = temporary
Always show me diffs, in any repo. = permanent
My build is red. = temporary""",
    {"I like your first draft better.": "temporary", "No good, I'm left-handed.": "permanent"},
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
        Source(sentence, speaker=source.speaker, may_be_pasted="\n" in source.text.strip())
        for source in sources
        if not source.is_call
        for sentence in sentences(source.text)
        if len(sentence) <= MAX_CHARACTERS and len(words(sentence)) > 2
        if LEFT_OUT not in sentence and not _BARE_QUESTION.fullmatch(sentence)
    ]
    return list(dict.fromkeys(found))[-MAX_LISTED:]


def picked(reply: str, statements: Sequence[Source], *, loosely: bool) -> list[Source]:
    """A small model sees that there is something, but may give the wrong number. `loosely` adds the latest others."""
    numbers = set(re.findall(r"\b\d+\b", reply))
    chosen = [each for number, each in enumerate(statements, 1) if str(number) in numbers]
    others = [each for each in statements if each not in chosen] if loosely and chosen else []
    return sorted([*others, *chosen][-MAX_PICKED:], key=statements.index)


async def keep(statements: Sequence[Source], learner: Learner, ask: Ask, may_write: Callable[[], bool]) -> None:
    """Save those that last. What was saved a moment ago, waits for a yes or was turned down is not asked about."""
    unapplied = [
        entry for entry in await learner.journal.entries(learner.scope, RECENT_ENTRIES) if entry.status != "applied"
    ]
    dealt_with = [entry.evidence.rstrip(".") for entry in (*learner.written, *unapplied) if entry.evidence]
    for statement in statements:
        if any(quote in statement.text for quote in dealt_with):
            continue
        stored = {str(name): await asyncio.to_thread(file.read) for name, file in learner.files.items()}
        if (write := await _write_for(statement, stored, ask)) and may_write():
            doubtful = statement.may_be_pasted or _NEAR_AT_HAND.isdisjoint(words(statement.text))
            try:
                file, evidence = await checked_memory(learner, write)
                await write_memory(learner, file, write, evidence, ask=doubtful)
            except UserError:  # its text may list the user's facts, which stay out of the log
                logger.warning("The review could not keep a sentence: the file may be full, or it may hold a secret.")


async def _write_for(statement: Source, stored: dict[str, list[str]], ask: Ask) -> Json | None:
    """The arguments of the `memory` call that keeps it, if it is worth keeping. `stored` has each target's facts."""
    targets = {"user": "user", "convention": "project" if "project" in stored else "memory"}  # a room has no project
    target = targets.get(await ask(KIND, statement.text), "")
    if target not in stored or any(statement.text in fact for fact in stored[target]):
        return None
    if await ask(LASTS, statement.text) != "permanent":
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
