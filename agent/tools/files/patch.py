"""`patch`: replace a piece of a file, or apply a V4A patch to several."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from agent.common.text import well_formed
from agent.errors import ToolError
from agent.messages import Json
from agent.tools.base import Tool, ToolContext, ToolResult, parameters
from agent.tools.files.text_file import unix_text
from agent.tools.output import clip

if TYPE_CHECKING:
    from agent.tools.files.editing import PendingEdits

_DIFF_CHARACTERS = 4000  # the model wrote the change, and needs no long copy of it


async def _run(arguments: Json, context: ToolContext) -> ToolResult:
    from agent.tools.files.editing import edit, summary
    from agent.tools.files.v4a import apply_patch

    if arguments.get("patch") and (arguments.get("mode") == "patch" or not arguments.get("old_string")):
        plan = partial(apply_patch, _clean(arguments["patch"]))
    elif arguments.get("mode") == "patch":
        raise ToolError("Mode 'patch' needs the argument `patch`.")
    elif missing := [name for name in ("path", "old_string", "new_string") if arguments.get(name) is None]:
        raise ToolError(f"Missing: {', '.join(missing)}. Give path, old_string and new_string, or else patch.")
    else:
        plan = partial(_replace, arguments)
    _, action = await edit(context, plan)
    if not action.changes:
        raise ToolError("That edit changes nothing: the new text equals the old.")
    names = [context.workspace.name(Path(change.path)) for change in action.changes]
    data = {"success": True, "diff": clip(action.diff, _DIFF_CHARACTERS), "files_modified": names}
    return ToolResult(data, summary(action), changes=action.changes, diff=action.diff)


def _replace(arguments: Json, draft: "PendingEdits") -> None:
    from agent.tools.files.matching import replace_text

    name, old, new = arguments["path"], _clean(arguments["old_string"]), _clean(arguments["new_string"])
    if old:
        draft.write(name, replace_text(draft.text(name), old, new, every=bool(arguments.get("replace_all"))))
    elif draft.open(name).text:
        raise ToolError("old_string is empty. Give the text to replace, or use write_file.")
    else:
        draft.write(name, new)


def _clean(text: str) -> str:
    return unix_text(well_formed(text))


PATCH = Tool(
    "patch",
    "Edit files. Either replace old_string, which must occur once unless replace_all, with new_string in path; "
    "or give patch, in V4A form:\n*** Begin Patch\n*** Update File: a.py\n@@ def f():\n context\n-old\n+new\n"
    "*** Add File: b.py\n+line\n*** Delete File: c.py\n*** End Patch",
    parameters(
        mode={"type": "string", "enum": ["replace", "patch"]},
        path={"type": "string"},
        old_string={"type": "string"},
        new_string={"type": "string"},
        replace_all={"type": "boolean"},
        patch={"type": "string"},
    ),
    _run,
    kind="edit",
)
