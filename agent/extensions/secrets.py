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

    async def before_storing(self, result: ToolMessage) -> ToolMessage | None:
        if result.call_id in self._as_they_are:
            self._as_they_are.discard(result.call_id)
            return None
        masks = await self._masks()
        in_json = {_in_json(secret): _in_json(mask) for secret, mask in masks.items()}
        display, diff = _masked(result.display, masks), _masked(result.diff, masks)
        return replace(result, text=_masked(result.text, in_json), display=display, diff=diff)

    async def hide(self, output: str) -> str:
        """For a program's output that reaches the model other than as a call's result."""
        return _masked(output, await self._masks()) if output else ""

    async def _masks(self) -> dict[str, str]:
        return {} if self.conversation.mode == "auto" else await asyncio.to_thread(self._read_masks)

    def _read_masks(self) -> dict[str, str]:
        project = self.conversation.project
        files = self._files if self._files is not None else set(secrets.files_in(project))
        self._files = files = files.union(secrets.files_in(self.conversation.cwd, max_folders=1))
        return {secret: mask for path in files for secret, mask in secrets.masks_for(path).items()}


def _masked(text: str, masks: dict[str, str]) -> str:
    for secret in sorted(masks, key=len, reverse=True):
        text = text.replace(secret, masks[secret])
    return text


def _in_json(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)[1:-1]
