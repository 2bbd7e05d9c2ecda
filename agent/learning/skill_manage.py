"""The `skill_manage` tool: creates, changes and deletes skills."""

from functools import partial

from agent.learning.learner import Learner
from agent.messages import Json
from agent.policy.actions import Learn
from agent.tools.base import Tool, ToolContext, ToolResult, parameters

_TEXT = {"type": "string"}


def skill_manage_tool(learner: Learner) -> Tool:
    return Tool(
        "skill_manage",
        "Save a reusable procedure as a skill. content is a whole SKILL.md: YAML front matter with name and "
        "description, then the steps. patch swaps old_string for new_string.",
        parameters(
            "action",
            "name",
            action={"type": "string", "enum": ["create", "patch", "edit", "delete", "write_file", "remove_file"]},
            name=_TEXT,
            content=_TEXT,
            category=_TEXT,
            old_string=_TEXT,
            new_string=_TEXT,
            replace_all={"type": "boolean"},
            file_path=_TEXT,
            file_content=_TEXT,
            target={"type": "string", "enum": ["project", "global"]},
            reason=_TEXT,
            evidence=_TEXT,
        ),
        partial(_run, learner),
        "edit",
    )


async def _run(learner: Learner, arguments: Json, context: ToolContext) -> ToolResult:
    from agent.learning.writes import write_skill

    await context.permit(Learn())
    entry = await write_skill(learner, arguments)
    message = entry.outcome if entry else "The skill says that already."
    return ToolResult({"success": True, "message": message}, message)
