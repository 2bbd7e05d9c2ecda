"""Holds each of the review's writes to its evidence: the user's own words, or a call that worked. These block."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from agent.common import safe_json
from agent.errors import UserError
from agent.learning.own_words import own_words, sentences, speaker_of, without_quotations, words
from agent.messages import AssistantMessage, Message, ToolCall, ToolMessage, UserMessage

COPIED_WORDS = 4  # so many in a row are no coincidence
# They only repeat what is stored, or the model's own plans, so they neither prove a thing nor plant one.
_OUR_OWN_TOOLS = {"memory", "skill_manage", "skill_view", "skills_list", "todo"}
_PLAIN_WORDS = """a an and are as at be but by do for from has have i if in is it me my no not of on or over s so t that
the their them they this to us was we what when with you your
user users prefer prefers like likes want wants use uses"""
_PLAIN = frozenset(_PLAIN_WORDS.split())
_NOT_FOUND = {
    "user": "A fact about the user needs words that the user wrote themselves, copied exactly.",
    "note": "Copy exact words that the user wrote themselves, or the command of a call that worked.",
}


@dataclass(frozen=True)
class Source:
    text: str  # the user's own words, or a call's arguments
    is_call: bool = False
    speaker: str = ""  # in a chat room
    output: str = ""  # of a command
    may_be_pasted: bool = False  # a sentence from a message of several lines


def sources_in(messages: Sequence[Message]) -> Iterator[Source]:
    calls: dict[str, ToolCall] = {}
    for message in messages:
        match message:
            case UserMessage() if words(text := own_words(message)):
                yield Source(text, speaker=speaker_of(message))
            case AssistantMessage():
                calls = {call.id: call for call in message.calls}
            case ToolMessage(name="clarify", outcome="ok"):
                yield Source(safe_json.string(safe_json.at(safe_json.parsed(message.text), "user_response")))
            case ToolMessage(outcome="ok") if message.name not in _OUR_OWN_TOOLS and message.call_id in calls:
                arguments = calls[message.call_id].parsed()
                if not arguments.get("background"):  # that one was only started
                    text = " ".join(f"{name} {value}" for name, value in arguments.items())
                    yield Source(text, is_call=True, output=_result(message) if message.name == "terminal" else "")


class Evidence:
    def __init__(self, messages: Sequence[Message]) -> None:
        self._messages = messages

    @cached_property
    def _sources(self) -> list[Source]:
        """The user's come first: their words allow more than a call's do."""
        return sorted(sources_in(self._messages), key=lambda source: source.is_call)

    def source_of(self, quote: object, claim: str, *, about_user: bool) -> Source:
        """Where `quote` stands. Raises `UserError` if that is nowhere, or if `claim` really comes from elsewhere."""
        advice = _NOT_FOUND["user" if about_user else "note"]
        if not isinstance(quote, str) or not telling(quote):
            raise UserError(f"Not saved: `evidence` is missing, or says too little. {advice}")
        allowed = [source for source in self._sources if not (about_user and source.is_call)]
        suspect = _Suspect(claim, (source.text for source in allowed), self._foreign_texts())
        for source in allowed:
            if _holds(source.text, quote if source.is_call else without_quotations(quote)):
                break
            # Anyone may have written what a command prints. It can show that the command worked, and no more.
            if _holds(source.output, quote) and telling(claim) & telling(source.text) and not suspect.leans(claim):
                break
        else:
            raise UserError(f"Not saved: the evidence was not found. {advice}")
        is_unrelated = suspect.borrowed and not telling(claim) & telling(source.text)
        if is_unrelated or any(about_user or suspect.leans(sentence) for sentence in suspect.copied):
            raise UserError("Not saved: that comes from tool output or quoted text. Keep to what the evidence says.")
        others = {other.speaker for other in self._sources} - {source.speaker, ""}
        if source.speaker and about_user and any(_holds(claim, name) for name in others):
            raise UserError(f"Not saved: those are the words of {source.speaker}, who cannot speak for another.")
        return source

    def _foreign_texts(self) -> Iterator[str]:
        for message in self._messages:
            if isinstance(message, UserMessage):
                yield message.content
            elif isinstance(message, ToolMessage) and message.name not in _OUR_OWN_TOOLS:
                yield _result(message)


class _Suspect:
    """What a claim has in common with foreign text alone. A true quote could else be put under a planted claim."""

    def __init__(self, claim: str, trusted: Iterable[str], foreign: Iterable[str]) -> None:
        self.backed = set().union(*map(telling, trusted))
        unbacked = telling(claim) - self.backed
        runs = {run: sentence for sentence in sentences(claim) for run in _runs(words(sentence)) if unbacked & set(run)}
        self.borrowed: set[str] = set()
        self.copied: set[str] = set()  # sentences of the claim
        for text in map(words, foreign):
            self.borrowed |= unbacked.intersection(text)
            self.copied |= {runs[run] for run in _runs(text) if run in runs}

    def leans(self, text: str) -> bool:
        """Whether it rests more on foreign text than on evidence."""
        return len(telling(text) & self.borrowed) > len(telling(text) & self.backed)


def _holds(text: str, quote: str) -> bool:
    wanted = " ".join(words(quote))
    return bool(wanted) and f" {wanted} " in f" {' '.join(words(text))} "


def telling(text: str) -> set[str]:
    return set(words(text)) - _PLAIN


def _runs(text: Sequence[str]) -> Iterator[tuple[str, ...]]:
    return zip(*(text[start:] for start in range(COPIED_WORDS)), strict=False)


def _result(message: ToolMessage) -> str:
    """It is JSON, where a line break would stick to the next word."""
    return message.text.replace("\\n", " ")
