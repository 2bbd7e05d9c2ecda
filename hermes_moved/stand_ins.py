"""Functions and methods of earlier releases that have no twin today, in terms of what took their place."""

import asyncio
from collections.abc import Sequence

from agent.conversation import Conversation
from agent.messages import UserMessage, typed_messages
from agent.session.attachments import with_attachments


def spoken_messages(conversation: Conversation) -> list[tuple[int, UserMessage]]:
    return typed_messages(conversation.history)


async def message_from(blocks: Sequence[object], conversation: Conversation) -> UserMessage:
    from hermes_tui.gateways.acp.session import embedded, typed_text

    images, texts = await asyncio.to_thread(embedded, blocks)
    linked = await with_attachments(typed_text(blocks), conversation)
    return UserMessage(linked.text, tuple(images), "\n\n".join(texts)).with_more(linked.context, linked.images)
