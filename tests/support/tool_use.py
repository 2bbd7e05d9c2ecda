"""Having the scripted model call one tool in a real conversation."""

import json

from agent.events import ApprovalRequested, Notice, ToolCompleted, TurnEnd
from agent.options import Options
from agent.runtime import Runtime
from agent.settings import load_settings
from tests.support.model import call


class ToolUser:
    """`choices` answers approvals in turn; any further one is denied."""

    def __init__(self, model, environ, home, project, stack):
        self.model, self.environ, self.home, self.project, self._stack = model, environ, home, project, stack
        self.events, self.choices = [], []

    async def start(self, config=None, env=None, **options):
        (self.home / "config.yaml").write_text(json.dumps(config or {}))
        self.runtime = await self._stack.enter_async_context(Runtime(load_settings(self.environ | (env or {}))))
        self.conversation = await self.runtime.start(Options(self.project, background_work=False, **options))
        self._subscription = self.conversation.subscribe()
        return self.conversation

    async def turn(self, *replies):
        self.model.play(*replies)
        self.conversation.queue("go")
        async for event in self._subscription:
            self.events.append(event)
            if isinstance(event, ApprovalRequested):
                self.conversation.approvals.answer(event.request_id, self.choices.pop(0) if self.choices else "deny")
            elif isinstance(event, TurnEnd):
                return event
        raise AssertionError("the conversation closed before the turn ended")

    async def use(self, tool, **arguments):
        """The tool's message, and the JSON in it."""
        await self.turn(call((tool, arguments), piece=10_000))
        result = self.seen(ToolCompleted)[-1].result
        return result, json.loads(result.text)

    def seen(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    @property
    def notices(self):
        return [event.text for event in self.seen(Notice)]
