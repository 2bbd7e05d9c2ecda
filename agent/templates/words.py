"""The words of a text that say what it is about."""

import re
from collections.abc import Iterator

MAX_CHARACTERS = 20_000
_COMMON = """
a about above after again all also am an and any are aren as at be because been before being below both but by can
cannot could couldn did didn do does doesn doing don done down each else even ever few for from get gets give go going
got had has have having he hello help her here hey hi him his how i if in into is isn it its just know let lets like ll
look make may me might more most much must my need needs no nor not now of off ok okay on once one only or other our out
over own please re really same say see shall she should show so some something such sure take tell than thank thanks
that the their them then there these they thing things think this those through to too try two under until up us use
using ve very via want was way we well were what when where which while who why will with without won would yes yet you
your redacted
"""
_STOP_WORDS = frozenset(_COMMON.split())
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"  # Japanese and Chinese put no spaces between words


def meaningful_words(text: str) -> Iterator[str]:
    """The words in order and in lower case, without "the", "please" and their like."""
    for word in re.findall(rf"[{_UNSPACED}]+|[^\W_{_UNSPACED}]+", text[:MAX_CHARACTERS].casefold()):
        if re.match(f"[{_UNSPACED}]", word):
            yield from (word[start : start + 2] for start in range(len(word) - 1))
        elif len(word) > 1 and not word.isdigit() and word not in _STOP_WORDS:
            yield word


def stem(word: str) -> str:
    """Enough to join test, tests, tested and testing."""
    root = re.sub(r"(?<=\w{3})(?:ing|ed|es|e|(?<!s)s)$", "", word)
    return root[:-1] if len(root) > 3 and root[-1] == root[-2] else root
