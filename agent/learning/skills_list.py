"""The `skills_list` tool."""

from functools import partial

from agent.common.text import counted
from agent.learning.learner import Learner
from agent.messages import Json
from agent.tools.base import Tool, ToolContext, ToolResult, parameters


def skills_list_tool(learner: Learner) -> Tool:
    arguments = parameters(category={"type": "string"})
    return Tool("skills_list", "List the skills.", arguments, partial(_run, learner), "read", parallel=True)


async def _run(learner: Learner, arguments: Json, context: ToolContext) -> ToolResult:
    catalogue = await learner.skills()
    wanted = (arguments.get("category") or "").lower()
    skills = [
        {"name": skill.name, "description": skill.description, "category": skill.category or None}
        for skill in catalogue.listed
        if not wanted or wanted in (skill.category.lower(), *skill.category.lower().split("/"))
    ]
    broken = {"broken": catalogue.problems} if catalogue.problems else {}
    return ToolResult(
        {"success": True, "count": len(skills), "skills": skills, **broken}, counted(len(skills), "skill")
    )
