"""The `memory` tool: adds, replaces and removes entries of the memory files."""

from functools import partial

from agent.learning.learner import Learner
from agent.messages import Json
from agent.policy.actions import Learn
from agent.tools.base import Tool, ToolContext, ToolResult, parameters


def memory_tool(learner: Learner) -> Tool:
    text = {"type": "string"}
    action = text | {"enum": ["add", "replace", "remove"]}
    change = parameters(action=action, content=text, old_text=text)
    return Tool(
        "memory",
        "Keep one short, lasting fact for future sessions. user: who the user is, their preferences. "
        "project: true of this project only. memory: other notes. No task progress, no secrets.",
        parameters(
            "target",
            target={"type": "string", "enum": list(learner.files)},
            action=action,
            content=text,
            old_text={"type": "string", "description": "Part of the entry to change"},
            operations={"type": "array", "items": change, "description": "Several changes at once"},
            reason=text,
            evidence=text,
        ),
        partial(_run, learner),
    )


async def _run(learner: Learner, arguments: Json, context: ToolContext) -> ToolResult:
    from agent.learning.writes import checked_memory, write_memory

    await context.permit(Learn())
    file, evidence = await checked_memory(learner, arguments)
    entry, entries = await write_memory(learner, file, arguments, evidence)
    message = entry.outcome if entry else "That is stored already."
    counts = {"usage": file.usage(entries), "entry_count": len(entries)}
    return ToolResult({"success": True, "done": True, "target": file.target, **counts, "message": message}, message)
