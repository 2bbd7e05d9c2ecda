"""The `skill_view` tool: a skill's instructions, or one of its other files."""

import asyncio
from functools import partial

from agent.common.files import read_text
from agent.common.text import counted
from agent.learning.learner import Learner
from agent.learning.skills import files_in
from agent.messages import Json
from agent.tools.base import Tool, ToolContext, ToolResult, parameters

MAX_FILES_LISTED = 100


def skill_view_tool(learner: Learner) -> Tool:
    arguments = parameters("name", name={"type": "string"}, file_path={"type": "string"})
    return Tool(
        "skill_view", "Read a skill, or a file of it.", arguments, partial(_run, learner), "read", parallel=True
    )


async def _run(learner: Learner, arguments: Json, context: ToolContext) -> ToolResult:
    skill = (await learner.skills()).get(arguments["name"])

    def read() -> Json:
        if relative := arguments.get("file_path"):
            return {"file": relative, "content": read_text(skill.file(relative))}
        others = [str(path.relative_to(skill.folder)) for path in files_in(skill.folder) if path != skill.path]
        content = skill.expand(read_text(skill.path), learner.session_id)
        return {"skill_dir": str(skill.folder), "files": others[:MAX_FILES_LISTED], "content": content}

    found = await asyncio.to_thread(read)
    return ToolResult(
        {"success": True, "name": skill.name, **found}, counted(len(found["content"].splitlines()), "line")
    )
