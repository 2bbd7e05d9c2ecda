"""Which of a `delegate_task` call's sub-agents made a call, and what they are called."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from agent.common.text import one_line


class SubAgentLabel(NamedTuple):
    name: str
    goal: str


def sub_agent_labels(tool: str, arguments: Mapping[str, Any]) -> list[SubAgentLabel]:
    """The arguments are as the model wrote them, and have not been checked yet."""
    if tool != "delegate_task":
        return []
    tasks = arguments.get("tasks")
    labels = []
    for number, task in enumerate(tasks[:9] if tasks and isinstance(tasks, list) else [arguments], 1):
        given = task if isinstance(task, Mapping) else {}
        name = given.get("agent") or arguments.get("agent") or f"Sub-agent {number}"
        labels.append(SubAgentLabel(one_line(str(name), 40), one_line(str(given.get("goal", "")), 200)))
    return labels


def sub_agent_index(call_id: str, parent_id: str) -> int:
    """A sub-agent's calls have the ids `PARENT.INDEX.ID`."""
    index, dot, _ = call_id.removeprefix(f"{parent_id}.").partition(".")
    return int(index) if dot and len(index) == 1 and index.isdecimal() else 0
