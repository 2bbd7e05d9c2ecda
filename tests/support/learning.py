"""Short ways to make the agent learn, through a real conversation and the scripted model."""

import json

from agent.learning.extension import Learning
from agent.learning.review_prompt import PROMPT
from agent.messages import ToolMessage
from tests.support.model import call, say, text_of


def remember(content, target="memory", **more):
    return "memory", {"target": target, "action": "add", "content": content, **more}


def change(old_text, content=None, target="memory", **more):
    action = "remove" if content is None else "replace"
    return "memory", {"target": target, "action": action, "old_text": old_text, "content": content, **more}


def skill_text(name, body="Run the tests.", description="How to release"):
    return f"---\nname: {name}\ndescription: {description}\n---\n\n{body}\n"


def manage(action, name, **more):
    return "skill_manage", {"action": action, "name": name, **more}


def create(name, body="Run the tests.", **more):
    return manage("create", name, content=skill_text(name, body), **more)


def patch(name, old, new, **more):
    return manage("patch", name, old_string=old, new_string=new, **more)


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def put_skill(root, name, **more):
    return put(root / name / "SKILL.md", skill_text(name, **more))


def journal_of(conversation):
    return conversation.extension(Learning).learner.journal


async def review_now(conversation):
    return await conversation.extension(Learning).schedule.review_now()


def is_review(request):
    return any(text_of(message).startswith(PROMPT) for message in request.messages)


async def use(conversation, model, *calls):
    """A turn that makes the calls. Gives their results as the model saw them, each with its `outcome`."""
    start = len(conversation.history)
    model.play(call(*calls), say("Done."))
    await conversation.ask("Go on.")
    by_id = {message.call_id: message for message in conversation.history[start:] if isinstance(message, ToolMessage)}
    results = [by_id[each.id] for each in conversation.history[start + 1].calls]
    return [json.loads(result.text) | {"outcome": result.outcome} for result in results]


async def review(conversation, model, *calls, said="Remember that."):
    """A turn, and a review that makes the calls. Those that give no evidence quote that turn. Gives its line."""
    await conversation.ask(said)
    model.play(call(*((name, {"evidence": said, **arguments}) for name, arguments in calls)), say("Saved."))
    return await review_now(conversation)
