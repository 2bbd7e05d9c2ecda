"""The kind of work that a tool does, told from its name, so that MCP and imported tools have one too."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

from agent.templates.template import TYPES, TaskType

# The first row that shares a word with the name wins: `search_files` is file work, `search_code` research.
_SIGNS: tuple[tuple[TaskType, str], ...] = (
    ("general", "memory memories skill skills todo todos session clarify delegate"),
    ("browser", "browser playwright puppeteer selenium chrome devtools navigate click screenshot"),
    ("file", "file files filesystem directory dir folder patch glob grep ripgrep"),
    ("terminal", "terminal shell bash zsh powershell command cmd process tmux ssh"),
    ("research", "web search fetch crawl scrape url wikipedia arxiv docs documentation research"),
    ("code", "code python javascript repl jupyter notebook interpreter eval"),
)
_BARE_FILE_TOOLS = ("read", "write", "edit", "multiedit", "ls", "find", "cat")


@lru_cache(maxsize=1024)
def kind_of(tool: str) -> TaskType:
    if tool.lower() in _BARE_FILE_TOOLS:
        return "file"
    # In `mcp__server__tool` the tool's own name decides, and the server's only where that says nothing.
    for part in reversed(tool.split("__")):
        words = {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", part)}
        for kind, signs in _SIGNS:
            if not words.isdisjoint(signs.split()):
                return kind
    return "general"


def tool_mix(tools: Iterable[str]) -> list[tuple[TaskType, int]]:
    """Calls by kind, most first. A tie goes to the kind that comes first in `TYPES`."""
    counts = Counter(map(kind_of, tools))
    return sorted(((kind, counts[kind]) for kind in TYPES if counts[kind]), key=lambda item: -item[1])


def dominant_type(tools: Iterable[str]) -> TaskType:
    mix = tool_mix(tools)
    return mix[0][0] if mix else "general"
