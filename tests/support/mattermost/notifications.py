"""The server's reading of a post for mentions, written apart from the bot's so that each checks the other."""

from markdown_it import MarkdownIt

EVERYBODY = {"@channel", "@all", "@here"}
# The server parses neither HTML nor emphasis.
_PARSER = MarkdownIt("commonmark", {"html": False}).disable("emphasis")


def mentioned(message):
    """Every keyword that the message would match."""
    if "@" not in message and "&" not in message:
        return set()
    nodes = [node for block in _PARSER.parse(message) for node in block.children or () if node.type == "text"]
    text = " ".join(node.content for node in nodes).lower()
    found = set()
    for word in "".join(c if c.isalpha() or c.isdecimal() or c in ":.-_@" else " " for c in text).split():
        if word[0] == word[-1] == ":":
            continue
        word = word.lstrip(":.-_")
        if not word.startswith("@"):
            found.update(word.replace(".", ":").replace("-", ":").split(":"))
        found.add(word)
        while word.endswith(tuple(".-:_")):
            found.add(word := word[:-1])
    return {word for word in found if word.startswith("@")}
