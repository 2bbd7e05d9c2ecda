"""`search_files`: find files by name or lines by regular expression."""

import asyncio
import json
import sys
from pathlib import Path

from agent.errors import ToolError
from agent.messages import Json
from agent.policy.actions import ReadPath
from agent.tools.base import Tool, ToolContext, ToolResult, parameters

SEARCH_SECONDS = 20.0


async def _run(arguments: Json, context: ToolContext) -> ToolResult:
    workspace = context.workspace
    root = workspace.resolve(arguments.get("path") or ".")
    await context.permit(ReadPath(root))
    places = {"root": str(root), "cwd": str(workspace.cwd), "home": str(workspace.settings.home.path)}
    hidden = []
    if workspace.mode() == "sandbox":
        from agent.sandbox.layout import secret_places

        hidden = await asyncio.to_thread(secret_places, workspace.settings, workspace.project)
    request = json.dumps({**arguments, **places, "hidden": list(map(str, hidden)), "seconds": SEARCH_SECONDS})
    # A child process, because a regular expression cannot be stopped in a thread and holds the GIL while it runs.
    # It starts beside our package, so that a project's own `agent/` is never the one imported.
    job = await workspace.start(
        [sys.executable, "-E", "-m", "agent.tools.files.searcher", request], Path(__file__).parents[3]
    )
    if not await job.finish(SEARCH_SECONDS + 10) or job.exit_code:
        raise ToolError(f"The search failed. Narrow it, or simplify the pattern. {(await job.output.text())[-500:]}")
    data, display = json.loads(job.output.since(0).splitlines()[-1])
    return ToolResult(data, display, ok="error" not in data)


SEARCH_FILES = Tool(
    "search_files",
    "Search file contents by regex, or with target 'files' list files by glob ('*' for all). Obeys ignore files.",
    parameters(
        "pattern",
        pattern={"type": "string"},
        target={"type": "string", "enum": ["content", "files"]},
        path={"type": "string"},
        file_glob={"type": "string"},
        output_mode={"type": "string", "enum": ["content", "files_only", "count"]},
        context={"type": "integer", "description": "Lines around a match"},
        limit={"type": "integer"},
        offset={"type": "integer"},
    ),
    _run,
    kind="search",
    parallel=True,
)
