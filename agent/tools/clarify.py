"""`clarify`: a question from the model to the user."""

from agent.errors import ToolError
from agent.messages import Json
from agent.tools.base import Tool, ToolContext, ToolResult, parameters

MAX_CHOICES = 4


async def _run(arguments: Json, context: ToolContext) -> ToolResult:
    question, choices = arguments["question"].strip(), arguments.get("choices", [])[:MAX_CHOICES]
    if not question:
        raise ToolError("The question is empty.")
    answer = await context.ask(question, choices)
    if answer is None:
        error = "Nobody answered. Take the most reasonable option and say which, or ask in your reply."
        return ToolResult({"error": error}, "Not answered.", ok=False)
    return ToolResult({"question": question, "choices_offered": choices, "user_response": answer}, answer)


CLARIFY = Tool(
    "clarify",
    "Ask the user a question that you cannot settle yourself, with up to 4 choices.",
    parameters("question", question={"type": "string"}, choices={"type": "array", "items": {"type": "string"}}),
    _run,
)
