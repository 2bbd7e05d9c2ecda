"""Hides the values of the project's secret files in results that show them in passing, as a search or a crash may."""

import asyncio
import json
from dataclasses import replace
from pathlib import Path

from agent.extension import Extension, Host
from agent.messages import ToolCall, ToolMessage, UserMessage
from agent.policy import secrets
from agent.policy.actions import Action, ReadPath
from agent.policy.rules import Verdict


class HiddenSecrets(Extension):
    def __init__(self, conversation: Host) -> None:
        super().__init__(conversation)
        self._files: set[Path] | None = None  # sought once a turn
        self._as_they_are: set[str] = set()  # ids of calls

    async def before_turn(self, message: UserMessage) -> str:
        self._files = None
        return ""

    async def before_approval(self, call: ToolCall, action: Action, verdict: Verdict) -> None:
        # A file that may be edited must be seen as it is, or the mask would be written back into it.
        spill = self.conversation.workspace.settings.home.spill
        reads_file = call.name == "read_file" and isinstance(action, ReadPath) and not action.path.is_relative_to(spill)
        if verdict.shows_secrets or reads_file:
            self._as_they_are.add(call.id)

    async def after_tool(self, call: ToolCall, result: ToolMessage) -> ToolMessage | None:
        if call.id in self._as_they_are or self.conversation.mode == "auto":
            self._as_they_are.discard(call.id)
            return None
        return await asyncio.to_thread(self._masked, result)

    def _masked(self, result: ToolMessage) -> ToolMessage:
        project = self.conversation.project
        files = self._files if self._files is not None else set(secrets.files_in(project))
        self._files = files = files.union(secrets.files_in(self.conversation.cwd, max_folders=1))
        masks = {secret: mask for path in files for secret, mask in secrets.masks_for(path).items()}
        text, display, diff = result.text, result.display, result.diff
        for secret in sorted(masks, key=len, reverse=True):
            text = text.replace(_in_json(secret), _in_json(masks[secret]))
            display, diff = display.replace(secret, masks[secret]), diff.replace(secret, masks[secret])
        return replace(result, text=text, display=display, diff=diff)


def _in_json(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)[1:-1]
