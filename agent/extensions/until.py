"""`--until` and `/until`: a turn goes on until the user's check passes."""

import json
import os

from agent.common.plain_text import plain_text
from agent.events import Notice, TurnCompleted, TurnEnd
from agent.extension import Extension
from agent.extensions.secrets import HiddenSecrets
from agent.messages import Message, ToolCall, ToolMessage, UserMessage
from agent.policy.actions import Action, RunCommand
from agent.tools.runner import ToolRunner
from agent.tools.shell.terminal import TERMINAL


class Until(Extension):
    command = ""  # the check that has yet to pass

    def set(self, command: str) -> None:
        """An empty command drops the check."""
        if command:
            told = f"[The user's check is `{command}`. It is run each time you finish, and you go on until it passes.]"
        else:
            told = f"[The user has dropped the check `{self.command}`.]" if self.command else ""
        self.command = command
        self.conversation.notices.add(told, topic="until")

    async def before_stop(self, end: TurnCompleted) -> str:
        if not (command := self.command) or self.conversation.mode == "plan":
            return ""  # a model that may change nothing cannot make it pass
        result = await self._run(command)
        data = json.loads(result.text)
        if command != self.command:
            return await self.before_stop(end)
        if data.get("exit_code") == 0 and "session_id" not in data:  # with one, it runs on in the background
            self.command = ""
            return ""
        output = await self.conversation.extension(HiddenSecrets).hide(plain_text(TERMINAL.name, result.text))
        return f"[The check `{command}` failed. Mend the cause, not the check.]\n{output}"

    async def after_turn(self, message: UserMessage, end: TurnEnd) -> None:
        if self.command:
            advice = " It holds for the next turn too; /until off drops it." * self.conversation.options.interactive
            self.conversation.emit(Notice(f"The check `{self.command}` has not passed.{advice}", "warning"))

    async def _run(self, command: str) -> ToolMessage:
        """As a call of `terminal`, so that it shows as one. It runs the model's code, so a sandbox confines it too."""
        conversation, results = self.conversation, []

        async def permit(call: ToolCall, action: Action) -> None:
            if not isinstance(action, RunCommand):  # the command itself is the user's own
                await conversation.permit(call, action)

        async def keep(result: Message) -> None:
            assert isinstance(result, ToolMessage)
            results.append(result)

        call = ToolCall(f"until-{os.urandom(4).hex()}", TERMINAL.name, json.dumps({"command": command}))
        await ToolRunner([TERMINAL], conversation.workspace, conversation.emit, permit).run([call], keep)
        return results[0]
