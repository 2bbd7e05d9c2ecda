"""`todo`: the model's plan. The list lives in the history, so it follows resumes, forks and rewinds."""

import json
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict

from agent.errors import ToolError
from agent.events import Todo, TodosChanged
from agent.messages import Json, Message, ToolMessage
from agent.tools.base import Tool, ToolContext, ToolResult, parameters

STATUSES = ("pending", "in_progress", "completed", "cancelled")
MAX_ITEMS = 50
MAX_CHARACTERS = 200


def todos_in(messages: Sequence[Message]) -> tuple[Todo, ...]:
    for message in reversed(messages):
        if isinstance(message, ToolMessage) and message.name == "todo" and message.outcome == "ok":
            try:
                return tuple(Todo(i["id"], i["content"], i["status"]) for i in json.loads(message.text)["todos"])
            except (ValueError, KeyError, TypeError):
                return ()  # an imported result with other text around it: the model starts a fresh list
    return ()


def todo_tool(messages: Callable[[], Sequence[Message]]) -> Tool:
    async def run(arguments: Json, context: ToolContext) -> ToolResult:
        keep = arguments.get("merge") or "todos" not in arguments
        todos = {todo.id: todo for todo in todos_in(messages())} if keep else {}
        for item in arguments.get("todos", []):
            old = todos.get(key := item.get("id", str(len(todos) + 1))[:20], Todo(key, "", "pending"))
            if not (content := item.get("content", old.content).strip()):
                raise ToolError(f"Item {key!r} is new, so it needs content.")
            todos[key] = Todo(key, content[:MAX_CHARACTERS], item.get("status", old.status))
        if len(todos) > MAX_ITEMS:
            raise ToolError(f"The list holds at most {MAX_ITEMS} items. Join or drop some.")
        counts = Counter(todo.status for todo in todos.values())
        context.emit(TodosChanged(tuple(todos.values())))
        summary = {"total": len(todos), **{status: counts[status] for status in STATUSES}}  # type: ignore[index]
        data = {"todos": [asdict(todo) for todo in todos.values()], "summary": summary}
        return ToolResult(data, f"{counts['completed']} of {len(todos)} done")

    item = {"id": {"type": "string"}, "content": {"type": "string"}, "status": {"type": "string", "enum": STATUSES}}
    return Tool(
        "todo",
        "Keep a to-do list for work of several steps. Replaces the list; merge updates by id; no arguments reads it.",
        parameters(todos={"type": "array", "items": {"type": "object", "properties": item}}, merge={"type": "boolean"}),
        run,
        kind="think",
    )
