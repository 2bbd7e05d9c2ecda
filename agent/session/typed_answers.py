"""What typed words mean to an approval. They can refuse any, but accept only a plan, which runs nothing by itself."""

import re

_NO = re.compile(
    r"(?i)\s*(no(?=\W*$|\s*[,.:;!—–-]|\s(thanks|just|use|run|do|please|not)\b)|(nope|nah|don['’]?t|do not)\b)"
)
_YES = r"y|yes|yep|yeah|ok|okay|sure|approved?|lgtm|(?:looks|sounds) (?:good|great|fine)(?: to me)?"
_GO = (
    r"go(?: ahead| on| for it)?|proceed|(?:do|build|implement|execute|apply|ship) (?:it|that|this|the plan)|make it so"
)
_FILLER = r"please|and|now|then|let['’]?s|great|good|perfect|thanks"
_GO_AHEAD = re.compile(rf"(?i)(?=.*\b(?:{_YES}|{_GO})\b)(?:\W*+(?:{_YES}|{_GO}|{_FILLER})\b)+\W*")


def is_refusal(text: str) -> bool:
    return _NO.match(text) is not None


def is_go_ahead(text: str) -> bool:
    """Only agreement, such as "yes, go ahead". "Yes, but" asks for more planning."""
    return len(text) < 100 and _GO_AHEAD.fullmatch(text.strip()) is not None


def starts_with_yes(text: str) -> bool:
    return re.match(rf"(?i)\W*(?:{_YES}|{_GO}|also)\b", text) is not None
