"""A stored session as JSON in Chat Completions form, or as Markdown."""

from collections.abc import Sequence
from dataclasses import asdict

from agent.common.text import fenced
from agent.messages import (
    SURROUNDINGS,
    AssistantMessage,
    Json,
    Message,
    ToolCall,
    ToolMessage,
    UserMessage,
    interrupted_result,
    is_summary,
    unanswered_calls,
)
from agent.store.sessions import Session


def session_json(session: Session, messages: Sequence[Message]) -> Json:
    """Everything that the user saw, compacted messages included, in a form that is valid to send."""
    return asdict(session) | {"messages": [_chat_form(each) for each in _exported(messages) if not is_summary(each)]}


def session_markdown(session: Session, messages: Sequence[Message]) -> str:
    """For reading: each call stands with its result, as the transcript showed it. The JSON form has results whole."""
    parts, calls = [f"# {session.title}"], {}
    for message in _exported(messages):
        match message:
            case UserMessage(origin="summary"):
                parts.append(f"## Summary for the model\n\n{message.text}")
            case UserMessage(origin="notice"):
                parts.append(f"## Note for the model\n\n{message.text}")
            case UserMessage():
                parts.append(f"## {message.sender_name or 'You'}\n\n{message.text}")
            case AssistantMessage():
                parts += [f"## Hermes\n\n{message.text}"] if message.text else []
                calls = {call.id: call for call in message.calls}
            case ToolMessage():
                parts += [f"**{message.name}**: {message.outcome}", *_readable(calls.get(message.call_id), message)]
    return "\n\n".join(parts) + "\n"


def _exported(messages: Sequence[Message]) -> list[Message]:
    kept = [message for message in messages if not _is_only_surroundings(message)]
    return [*kept, *map(interrupted_result, unanswered_calls(messages))]


def _is_only_surroundings(message: Message) -> bool:
    """They mostly come with a typed message, unseen. After a compaction within a turn they stand alone."""
    is_notice = isinstance(message, UserMessage) and message.origin == "notice"
    return is_notice and message.text.startswith(SURROUNDINGS) and "\n\n" not in message.text


def _readable(call: ToolCall | None, result: ToolMessage) -> list[str]:
    diff = [fenced(result.diff, "diff")] if result.diff else []
    if diff and result.name in ("patch", "write_file"):
        return diff
    arguments = [f"{name}: {value}" for name, value in call.parsed().items()] if call else []
    return [fenced(text) for text in ("\n".join(arguments), result.display or result.text) if text] + diff


def _chat_form(message: Message) -> Json:
    match message:
        case UserMessage():
            urls = (f"data:{image.media_type};base64,{image.base64}" for image in message.images)
            images = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
            content = [{"type": "text", "text": message.text}, *images] if images else message.text
            sender = {"sender_id": message.sender_id, "sender_name": message.sender_name} if message.sender_id else {}
            return {"role": "user", "content": content, **sender}
        case AssistantMessage():
            calls = [
                {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
                for call in message.calls
            ]
            optional = {"tool_calls": calls, "reasoning": message.reasoning}
            return {"role": "assistant", "content": message.text or None} | {k: v for k, v in optional.items() if v}
        case ToolMessage():
            about = {"tool_call_id": message.call_id, "name": message.name, "outcome": message.outcome}
            return {"role": "tool", "content": message.text, **about}
