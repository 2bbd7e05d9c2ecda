"""`write_file`: create a file or replace all of it."""

from agent.common.text import well_formed
from agent.messages import Json
from agent.tools.base import Tool, ToolContext, ToolResult, parameters


async def _run(arguments: Json, context: ToolContext) -> ToolResult:
    from agent.tools.files.editing import edit, summary

    name, content = arguments["path"], well_formed(arguments["content"])
    draft, action = await edit(context, lambda draft: draft.overwrite(name, content))
    (written,) = draft.contents.values()
    data: Json = {"bytes_written": len(written or b""), "dirs_created": draft.made_folders}
    for old_text in draft.replaced_unseen.values():
        data |= {
            "hint": "This overwrote a file that you had not read. Put back what should stay.",
            "replaced": old_text,
        }
    return ToolResult(data, summary(action), changes=action.changes, diff=action.diff)


WRITE_FILE = Tool(
    "write_file",
    "Create a file, with its folders, or replace all of it. To change a part, use patch.",
    parameters("path", "content", path={"type": "string"}, content={"type": "string"}),
    _run,
    kind="edit",
)
