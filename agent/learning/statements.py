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
from agent.learning.evidence import Source
from agent.learning.learner import Learner
from agent.learning.overlap import as_said, covers, shared_topics
from agent.learning.own_words import LEFT_OUT, sentences, words
from agent.learning.review_prompt import RECENT_ENTRIES
from agent.learning.review_settings import ReviewSettings
from agent.learning.writes import checked_memory, write_memory
from agent.messages import AssistantMessage, Json, Message, UserMessage

MAX_LISTED = 40
MAX_PICKED = 12
MAX_CHARACTERS = 300
MAX_COMPARED = 4  # stored facts that a new one is held against
_BARE_QUESTION = re.compile(r"[^,，]*[?？]")  # unlike "I use fish, so how do I do that?"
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
Long lines tire me, as I am dyslexic. = user
I take that back, I want a test with every change after all. = user
I only ever use Debian, so which package is it? = user""",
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
WHOSE = Question(
    """\
A user wrote a sentence to their assistant. Whose habit, wish or rule is it? Answer with one word.
mine: the writer's own, or their project's, or an order to the assistant.
theirs: that of a relative, a colleague, a famous person or another company.

My laptop runs Debian. = mine
My boss always wants slides. = theirs
Quit padding your answers. = mine
Netflix deploys many times a day. = theirs
Releases are tagged by hand. = mine
Mi hermano solo usa Java. = theirs
Ich arbeite immer mit Linux. = mine
Priya told me that she hates tabs. = theirs
I picked Slack for all my teams. = mine
I talked to our intern and he swears by Ruby. = theirs
I am a nurse in Perth. = mine""",
    {
        "Bill Gates likes to read on paper.": "theirs",
        "No good, I'm left-handed.": "mine",
        "Forget that, I want tests from now on.": "mine",
    },
)
CONTRADICT = Question(
    "Do the two statements by one user contradict each other? Answer yes or no.",
    {
        "1. Drives a Fiat\n2. I sold the car and cycle now.": "yes",
        "1. Plays chess\n2. No longer, I work at night now.": "no",
        "1. Builds Java with Maven\n2. Actually, I never want wildcard imports in Java again.": "no",
        "1. I always host my sites on AWS.\n2. Oops, I meant that I always host my sites on Azure.": "yes",
        "1. Uses Firefox\n2. I gave up Slack for Teams.": "no",
        "1. Likes bullet lists\n2. Enough of lists, write full paragraphs.": "yes",
        "1. Drinks coffee at work\n2. These days I cycle to work.": "no",
    },
)


@dataclass(frozen=True)
class Clash:
    """A stored fact that a statement seems to contradict."""

    target: str
    fact: str
    is_sure: bool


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
    always_ask = ReviewSettings.read(learner.settings.config).sentence_approval
    for statement in statements:
        if any(quote in statement.text for quote in dealt_with):
            continue
        stored = {str(name): await asyncio.to_thread(file.read) for name, file in learner.files.items()}
        for write, doubtful in await _writes_for(statement, stored, ask):
            if not may_write():
                return
            try:
                file, evidence = await checked_memory(learner, write)
                await write_memory(learner, file, write, evidence, ask=doubtful or always_ask, by_line=True)
            except UserError:  # its text may list the user's facts, which stay out of the log
                logger.warning("The review could not keep a sentence: the file may be full, or it may hold a secret.")
                break


async def _writes_for(statement: Source, stored: dict[str, list[str]], ask: Ask) -> list[tuple[Json, bool]]:
    """The arguments of the `memory` calls that keep it, each with whether it should wait for a yes."""
    text = statement.text
    facts = [(target, line) for target in stored for fact in reversed(stored[target]) for line in fact.splitlines()]
    if any(text in fact for _, fact in facts):
        return []
    # In a room, one person's words do not outdate another's.
    facts = [(target, fact) for target, fact in facts if fact and set(words(statement.speaker)) <= set(words(fact))]
    facts.sort(key=lambda each: -len(shared_topics(text, each[1])))
    targets = {"user": "user", "convention": "project" if "project" in stored else "memory"}  # a room has no project
    target = targets.get(await ask(KIND, text), "")
    if not target:  # a change of mind can read like a request
        facts = [each for each in facts if covers(text, each[1])]
    if not (target in stored if target else facts) or await ask(LASTS, text) != "permanent":
        return []
    doubtful = statement.may_be_pasted or not target or not await _is_the_users_own(text, target, ask)
    clashes = [clash for each in facts[:MAX_COMPARED] if (clash := await _clash(text, *each, ask))]
    # A project's rule is an exception to what the user likes, and not the end of it. So only its own file is changed.
    replaced = next((clash for clash in clashes if clash.is_sure and target in ("", clash.target)), None)
    write = {"target": target, "content": f"{statement.speaker or 'The user'} said: {text}", "evidence": text}
    if replaced:
        write |= {"target": replaced.target, "action": "replace", "old_text": replaced.fact}
    elif not target:
        return []
    removals = [
        {"target": clash.target, "action": "remove", "old_text": clash.fact, "evidence": text}
        for clash in clashes
        if clash is not replaced
    ]
    return [(write, doubtful), *((removal, True) for removal in removals)]


async def _is_the_users_own(text: str, target: str, ask: Ask) -> bool:
    """Small models take a team's own rule for somebody else's, so there a word such as "our" or "here" is enough."""
    if target != "user" and not _NEAR_AT_HAND.isdisjoint(words(text)):
        return True
    return await ask(WHOSE, text) == "mine"


async def _clash(text: str, target: str, fact: str, ask: Ask) -> Clash | None:
    """A small model says yes too easily, but seldom in both orders. To be sure, code must see a link too."""
    if await ask(CONTRADICT, f"1. {as_said(fact)}\n2. {text}") != "yes":
        return None
    both_ways = await ask(CONTRADICT, f"1. {text}\n2. {as_said(fact)}") == "yes"
    if not both_ways and not shared_topics(text, fact):
        return None
    return Clash(target, fact, is_sure=both_ways and covers(text, fact))
