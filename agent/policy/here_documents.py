"""Lifts literal here-documents out of a script, which tree-sitter misreads, and leaves a mark where each was.

The patterns know nothing of quotes or comments. So the parser must then meet every mark as a piece of its own.
"""

import os
import re
import sys

# No possessive repeats: early releases of Python 3.11 match them wrongly around a look-ahead.
_OPENING = r"""(?<!<)<<(?P<tabs>-)? ?(?P<quote>['"]?)(?P<end>\w+)(?P=quote)"""
# `"$(cat <<'EOF' … EOF)"`, the usual way to write a commit message. In it, bash takes `EOF)` for an end too.
_AS_WORD = rf'"\$\(cat {_OPENING}\n(?P<body>(?:(?!\t*(?P=end))[^\n]*\n)*)(?P=end)\n[ \t]*\)"(?P<rest>)'
# The rest of the line must end at its line break, since the document starts there.
_AS_INPUT = (
    rf"""{_OPENING}(?P<rest>(?: (?:[\w ./:=,+@%&|;>-]|'[^'\n]*'|"[^"\\$`\n]*")*)?\n)"""
    r"(?P<body>(?:(?!(?(tabs)\t*)(?P=end)(?:\n|\Z))[^\n]*\n)*)(?(tabs)\t*)(?P=end)(?:\n|\Z)"
)


def lift(script: str) -> tuple[str, dict[str, str]]:
    """The script with marks, and the text for each mark: a word, or `<` and a word."""
    documents: dict[str, str] = {}
    while (at := script.find("<<")) >= 0:
        as_word = re.compile(_AS_WORD).match(script, max(0, at - len('"$(cat ')))
        found = as_word or re.compile(_AS_INPUT).match(script, at)
        if not found or _expands(found) or (as_word and _confuses_old_bash(found["body"])):
            break
        mark = f"{'' if as_word else '<'}document{os.urandom(8).hex()}"
        body = re.sub(r"(?m)^\t+", "", found["body"]) if found["tabs"] else found["body"]
        documents[mark] = body.rstrip("\n")
        script = script[: found.start()] + mark + found["rest"] + script[found.end() :]
    return script, documents


def _expands(document: re.Match[str]) -> bool:
    return not document["quote"] and re.search(r"[$`\\]", document["body"]) is not None


def _confuses_old_bash(body: str) -> bool:
    """macOS has bash 3.2, which seeks the end of `$(` by counting quotes and brackets, even in a here-document."""
    return sys.platform == "darwin" and re.search(r"""[()'"`\\]""", re.sub(r"\([\w ./-]*\)", "", body)) is not None
