"""Which words of a message are the user's own, and not somebody else's that the user only handed over."""

import re

from agent.messages import UserMessage
from agent.store.rows import spaced

LEFT_OUT = "[…]"
_BLOCKS = re.compile(r"(```|~~~)(?s:.*?)(?:\1|\Z)|^[ \t]*>.*", re.MULTILINE)
_QUOTATION = re.compile(r"""(?<!\w)(?:"[^"]{1,2000}"|['‘][^\n]{1,300}?['’](?!\w))|[“„«「][^“”«»「」]{1,2000}[”“»」]""")
# "Tom wrote: …", or a line such as "Here is the email:". Nothing says where such a text ends, so it takes the rest.
_HANDED_OVER = re.compile(
    r"\b(?:(?:translate|summari[sz]e|proofread|rewrite|reword|(?<!\bI )(?:wrote|writes|said|says))\b[^:.\n]{0,80}:\s"
    r"|(?:e-?mail|message|letter|log|output|text|page|post|comment|issue|ticket|file|readme|pasted?)\b"
    r"[^:.\n]{0,80}:[ \t]*\n"
    r")(?s:.*)",
    re.IGNORECASE,
)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n")


def own_words(message: UserMessage) -> str:
    """Attached files and a room's other posts are in the message's `context`, which is never looked at."""
    if message.origin != "user":
        return ""
    typed = (message.typed or message.text).removeprefix(f"[{speaker_of(message)}]: ")
    return without_quotations(_HANDED_OVER.sub(LEFT_OUT, _BLOCKS.sub(LEFT_OUT, typed)))


def speaker_of(message: UserMessage) -> str:
    """Who wrote it, where several people share the conversation; otherwise empty."""
    label = re.match(r"\[([^\]\n]+)\]: ", message.text) if message.sender_id else None
    return label[1] if label else ""


def without_quotations(text: str) -> str:
    """A word or two in quotation marks is a name, as in `use "pnpm"`, and stays."""
    return _QUOTATION.sub(lambda found: LEFT_OUT if len(spaced(found[0]).split()) > 2 else found[0], text)


def sentences(text: str) -> list[str]:
    return list(filter(None, map(str.strip, _SENTENCE_END.split(text))))


def words(text: str) -> list[str]:
    """Without case, punctuation or spacing, which models do not copy faithfully."""
    return re.findall(r"\w+", spaced(text).casefold())
