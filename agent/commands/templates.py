"""Commands about session templates."""

from typing import TYPE_CHECKING

from agent.commands.base import Command, Result, Say
from agent.common.text import fenced
from agent.conversation import Conversation
from agent.templates.seeding import Seeding

if TYPE_CHECKING:
    from agent.templates.service import Templates


def _service(conversation: Conversation) -> "Templates":
    from agent.templates.service import Templates

    return Templates(conversation.settings, conversation.runtime.store)


async def _template(conversation: Conversation, argument: str) -> Result:
    seeding = conversation.extension(Seeding)
    if argument:
        return Say(await seeding.select(argument))
    state = f"Template {seeding.summary}." if seeding.summary else ""
    if seeding.fixed:
        return Say(state or "This session has no template.")
    advice = "Before your first message, choose with `/template NAME`, `/template none` or `/template auto`."
    return Say(f"{state} {advice}\n\n{await _listing(conversation, '')}".strip())


async def _templates(conversation: Conversation, argument: str) -> Result:
    return Say(await _listing(conversation, argument))


async def _listing(conversation: Conversation, kind: str) -> str:
    from agent.templates.render import listing

    service = _service(conversation)
    shelf = await service.shelf()
    templates = shelf.of_type(kind)
    if not templates and not shelf.faults:
        return "No templates yet. After a session that went well, `/extract` makes one."
    table = [listing(templates, await service.uses(templates))] if templates else []
    return fenced("\n".join([*table, *shelf.faults]))


async def _extract(conversation: Conversation, argument: str) -> Result:
    from agent.templates.extract import saved_message

    service = _service(conversation)
    extraction = await service.extraction(conversation.id)
    template = await service.save(extraction, extraction.kept, argument or None, None)
    return Say(saved_message(template, extraction.secrets(extraction.kept)))


COMMANDS = (
    Command("template", "Show or choose this session's template", _template, "[NAME|none|auto]", operator_only=True),
    Command("templates", "Browse sessions and templates", _templates, "[TYPE]", action="templates", operator_only=True),
    Command("extract", "Save this session as a template", _extract, "[NAME]", action="extract", operator_only=True),
)
