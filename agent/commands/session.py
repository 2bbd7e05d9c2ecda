"""Commands about the session as a whole: starting, naming, branching, going back, exporting."""

import asyncio
import json
import os
from dataclasses import replace

from agent.checkpoints.extension import Checkpoints
from agent.commands.base import Command, Result, Say, Send, Switch
from agent.common.text import fenced, one_line, well_formed
from agent.conversation import Conversation
from agent.errors import UserError
from agent.events import Notice
from agent.messages import typed_messages
from agent.options import Options
from agent.store.export import session_json, session_markdown

MAX_TITLE_CHARACTERS = 100


async def start_afresh(conversation: Conversation, template: str = "") -> Conversation:
    """A new session with this one's folder, mode and model."""
    options = carried_over(conversation)
    if template:
        options = replace(options, template=template, template_type="", no_template=False)
    return await with_model_of(conversation, await conversation.runtime.start(options))


def carried_over(conversation: Conversation) -> Options:
    return replace(conversation.options, session_id="", template="", mode=conversation.mode, after_another=True)


async def with_model_of(old: Conversation, new: Conversation) -> Conversation:
    await new.set_model(old.model.endpoint)
    return new


async def _new(conversation: Conversation, argument: str) -> Result:
    return Switch(await start_afresh(conversation))


async def _resume(conversation: Conversation, name: str) -> Result:
    session = await conversation.runtime.store.sessions.find(name)
    if session.id == conversation.id:
        return Say("That is this session.")
    options = replace(carried_over(conversation), cwd=session.folder(conversation.cwd))
    resumed = await conversation.runtime.resume(session.id, options)
    return Switch(await with_model_of(conversation, resumed))


async def _fork(conversation: Conversation, title: str) -> Result:
    log = conversation.history
    if not log:
        raise UserError("There is nothing to fork yet.")
    title = one_line(title or f"{conversation.title} (fork)", MAX_TITLE_CHARACTERS)
    forked = await conversation.exclusively(
        lambda: conversation.runtime.start(
            carried_over(conversation), list(log), prefix=log.prefix, parent_id=conversation.id, title=title
        )
    )
    forked.emit(Notice(f"You are now in a copy, “{title}”. /resume leads back to the original."))
    return Switch(await with_model_of(conversation, forked))


async def _title(conversation: Conversation, title: str) -> Result:
    if title:
        await conversation.set_title(one_line(title, MAX_TITLE_CHARACTERS))
    return Say(f"Title: {conversation.title}" if conversation.title else "This session has no title yet.")


async def _status(conversation: Conversation, argument: str) -> Result:
    endpoint = conversation.model.endpoint
    facts = {
        "Session": conversation.id,
        "Title": conversation.title or "none yet",
        "Folder": conversation.cwd,
        "Model": f"{endpoint.model} at {endpoint.host}",
        "Mode": conversation.mode,
        "Settings": conversation.settings.home.config,
    }
    return Say(fenced("\n".join(f"{name:10}{fact}" for name, fact in facts.items())))


async def _retry(conversation: Conversation, argument: str) -> Result:
    if not (spoken := typed_messages(conversation.history)):
        raise UserError("There is no message to retry yet.")
    position, message = spoken[-1]
    await conversation.rewind(position)
    return Send(message)


async def _diff(conversation: Conversation, argument: str) -> Result:
    diff = await conversation.extension(Checkpoints).session_diff()
    return Say(fenced(diff, "diff") if diff else "This session has changed no files.")


async def _export(conversation: Conversation, name: str) -> Result:
    path = conversation.cwd / os.path.expanduser(name or f"hermes-{conversation.id.replace(os.sep, '_')}.md")  # noqa: ASYNC240
    session, messages = conversation.history.session, list(conversation.history)

    def write() -> None:
        as_json = path.suffix.lower() == ".json"
        text = json.dumps(session_json(session, messages), indent=2) if as_json else session_markdown(session, messages)
        file = path.open("x", encoding="utf-8")
        try:
            with file:
                file.write(well_formed(text))
        except OSError:
            path.unlink()  # a part would pass for the whole
            raise

    try:
        await asyncio.to_thread(write)
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}. Give another name.") from error
    return Say(f"Saved to `{path}`.")


COMMANDS = (
    Command("new", "Start a new session", _new, aliases=("clear", "reset"), switches=True),
    Command(
        "resume",
        "Carry on another session",
        _resume,
        "[ID_OR_TITLE]",
        aliases=("sessions",),
        action="resume",
        operator_only=True,
        switches=True,
    ),
    Command("fork", "Carry on in a copy of this session", _fork, "[TITLE]", aliases=("branch",), switches=True),
    Command("title", "Show or set this session's title", _title, "[TITLE]", aliases=("rename",)),
    Command("status", "Show this session's id, folder, model and mode", _status, operator_only=True),
    Command("retry", "Drop the last answer and ask again; files stay as they are", _retry),
    Command("diff", "Review all that this session changed", _diff, action="diff", operator_only=True),
    Command("export", "Save this session as Markdown, or as JSON", _export, "[FILE]", operator_only=True),
)
