"""The extensions that every conversation has."""

from collections.abc import Callable

from agent.checkpoints.extension import Checkpoints
from agent.extension import Extension, Host
from agent.extensions.delegation import Delegation
from agent.extensions.folder_instructions import FolderInstructions
from agent.extensions.jobs import Jobs
from agent.extensions.mcp import McpTools
from agent.extensions.sandboxing import Sandboxing
from agent.extensions.secrets import HiddenSecrets
from agent.extensions.surroundings import Surroundings
from agent.extensions.until import Until
from agent.extensions.web import WebTools
from agent.extensions.window import WindowWatch
from agent.hooks.loading import hooks_if_configured
from agent.learning.extension import Learning
from agent.learning.providers.extension import OutsideMemory
from agent.rooms.extension import Rooms
from agent.templates.seeding import Seeding, Watching
from agent.worktrees.extension import InWorktree

# In the order of their tools and of their sections in the system prompt.
FEATURES: tuple[Callable[[Host], Extension], ...] = (
    InWorktree,  # the last to close
    hooks_if_configured,
    FolderInstructions,
    Sandboxing,
    WindowWatch,
    Surroundings,
    Jobs,
    Until,
    WebTools,
    Delegation,
    Learning,
    OutsideMemory,
    Rooms,
    Seeding,
    Watching,
    McpTools,
    Checkpoints,
    HiddenSecrets,
)
