"""A server's prompt as a command, `/mcp__SERVER__PROMPT`, which is also its name in Claude Code."""

import re
import shlex

from agent.commands.base import Command, Result, Send
from agent.common.text import one_line
from agent.conversation import Conversation
from agent.errors import ToolError, UserError
from agent.messages import Json, UserMessage
from agent.tools.mcp.adapter import contents
from agent.tools.mcp.server import Server


def command_for(server: Server, prompt: Json) -> Command:
    name = re.sub(r"[^\w.-]", "_", f"mcp__{server.spec.name}__{prompt['name']}").lower()
    required = {each["name"]: each.get("required") for each in prompt.get("arguments") or ()}
    usage = one_line(" ".join(key.upper() if needed else f"[{key.upper()}]" for key, needed in required.items()), 200)

    async def run(conversation: Conversation, typed: str) -> Result:
        values = _values(typed, list(required))
        if missing := [key for key, needed in required.items() if needed and key not in values]:
            raise UserError(f"This prompt needs {one_line(', '.join(missing))}. Usage: /{name} {usage}")
        try:
            result = await server.ask(lambda client: client.get_prompt(prompt["name"], values))
        except ToolError as error:
            raise UserError(str(error)) from error
        text, images = contents(message["content"] for message in result["messages"])
        return Send(UserMessage(text if required or not typed else f"{text}\n\n{typed}", images))

    summary = one_line(prompt.get("description") or f"A prompt of the MCP server {server.spec.name}", 100)
    return Command(name, summary, run, usage, operator_only=True)


def _values(typed: str, names: list[str]) -> dict[str, str]:
    """Words fill the arguments in order, and the last one takes the rest. `NAME=VALUE` fills that one."""
    lexer = shlex.shlex(typed, posix=True)
    lexer.whitespace_split, lexer.quotes, lexer.commenters, lexer.escape = True, '"', "", ""  # "don't" is a word
    try:
        words = list(lexer)
    except ValueError:
        raise UserError('A " is never closed.') from None
    values, unnamed = {}, []
    for word in words:
        key, equals, value = word.partition("=")
        if equals and key in names:
            values[key] = value
        else:
            unnamed.append(word)
    if len(names) == 1 and not values and len(words) > 1:
        return {names[0]: typed}  # free text, such as code, keeps its lines and quotes
    if left := [name for name in names if name not in values]:
        last = len(left) - 1
        values |= zip(left, filter(None, [*unnamed[:last], " ".join(unnamed[last:])]), strict=False)
    return values
