"""What a front end chooses when it opens a conversation."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from agent.settings import Mode


@dataclass(frozen=True)
class Options:
    cwd: Path
    source: str = "cli"
    session_id: str = ""  # for a new session; made up when empty
    scope: str = ""  # "" is the operator's own. A chat room's sessions and memory are kept apart under its scope.
    memory_key: str = ""  # whose outside memory this is, where the scope does not say
    mode: Mode | None = None  # None: the settings' mode
    model: str = ""  # NAME or PROVIDER:NAME; empty: the settings' model
    tools: tuple[str, ...] | None = None  # offer only these
    instructions: str = ""  # more text for a new session's system prompt
    template: str = ""
    template_type: str = ""
    no_template: bool = False
    interactive: bool = True  # False: nobody is there, so what needs approval is denied at once
    can_answer_questions: bool = True  # False: `clarify` returns at once, unanswered
    approval_timeout: float | None = None  # seconds until an unanswered approval or question is given up
    background_work: bool = True  # False: the process ends with the turn, so no review starts
    max_rounds: int = 0  # 0: the settings' limit
    mcp_servers: Mapping[str, Any] = field(default_factory=dict)  # beside the config's, in the same shape
    extensions: tuple[Callable[[Any], Any], ...] = ()  # the front end's own: each makes an `Extension`
    mode_is_default: bool = False  # nobody chose the mode `sandbox`, so it gives way to `ask` where none works
    jobs_wake: bool = False  # a background job's end starts a turn when none is running
    after_another: bool = False  # it was opened from another session, as by `/new`

    @property
    def audience(self) -> str:
        """Who reads the answers, where that is not the person at this terminal."""
        if self.source == "mattermost" or (self.source == "api_server" and self.scope):
            return "a chat room"
        return {"api_server": "an API client", "acp": "an editor"}.get(self.source, "")
