"""The extensions that every conversation has, and the way that their hooks are called."""

import logging
from collections.abc import Awaitable, Callable, Iterable
from typing import TYPE_CHECKING, TypeVar

from agent.checkpoints.extension import Checkpoints
from agent.errors import UserError
from agent.events import Emit, Notice
from agent.extension import Extension
from agent.extensions.delegation import Delegation
from agent.extensions.mcp import McpTools
from agent.extensions.web import WebTools
from agent.extensions.window import WindowWatch
from agent.learning.extension import Learning
from agent.learning.providers.extension import OutsideMemory
from agent.rooms.extension import Rooms
from agent.templates.seeding import Seeding

if TYPE_CHECKING:
    from agent.conversation import Conversation

# In the order of their tools and of their sections in the system prompt.
FEATURES: tuple[Callable[["Conversation"], Extension], ...] = (
    WindowWatch,
    WebTools,
    Delegation,
    Learning,
    OutsideMemory,
    Rooms,
    Seeding,
    McpTools,
    Checkpoints,
)
Result = TypeVar("Result")
logger = logging.getLogger(__name__)


async def call_each(
    extensions: Iterable[Extension], hook: Callable[[Extension], Awaitable[Result]], emit: Emit
) -> list[Result]:
    """One feature's failure is a warning, and stops neither the turn nor the other features."""
    results = []
    for extension in extensions:
        try:
            results.append(await hook(extension))
        except (UserError, OSError) as error:
            emit(Notice(str(error), "warning"))
        except Exception as error:
            logger.exception("%s failed", type(extension).__name__)
            emit(Notice(f"{type(extension).__name__} failed: {error!r}. The details are in the log.", "error"))
    return results
