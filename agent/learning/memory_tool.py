"""The `memory` tool: adds, replaces and removes entries of MEMORY.md and USER.md."""

from functools import partial

from agent.learning.learner import Learner
from agent.messages import Json
from agent.policy.actions import Learn
from agent.tools.base import Tool, ToolContext, ToolResult, parameters


def memory_tool(learner: Learner) -> Tool:
    return Tool(
        "memory",
        "Keep one short, lasting fact for future sessions. user: who the user is, their preferences. "
        "memory: notes on their projects and tools. No task progress, no secrets.",
        parameters(
            "target",
            target={"type": "string", "enum": list(learner.files)},
            action={"type": "string", "enum": ["add", "replace", "remove"]},
            content={"type": "string"},
            old_text={"type": "string", "description": "Part of the entry to change"},
            operations={"type": "array", "items": {"type": "object"}, "description": "Several changes at once"},
            reason={"type": "string"},
        ),
        partial(_run, learner),
    )


async def _run(learner: Learner, arguments: Json, context: ToolContext) -> ToolResult:
    from agent.learning.writes import write_memory

    file = learner.files[arguments["target"]]
    await context.permit(Learn())
    entry, entries = await write_memory(learner, file, arguments)
    message = entry.outcome if entry else "That is stored already."
    counts = {"usage": file.usage(entries), "entry_count": len(entries)}
    return ToolResult({"success": True, "done": True, "target": file.target, **counts, "message": message}, message)
