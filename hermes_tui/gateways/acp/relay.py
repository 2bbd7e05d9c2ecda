"""Sends one conversation's updates to the editor, in order, and brings back its answers to permission requests."""

import asyncio
import logging
from collections.abc import Iterable
from dataclasses import dataclass, field

from acp import Client, RequestError, schema

from agent.commands import registry
from agent.common.tasks import Tasks, log_failure
from agent.common.text import one_line
from agent.conversation import Conversation
from agent.events import ApprovalAnswered, ApprovalRequested, Choice, Remarks, SessionChanged
from hermes_tui.gateways.acp.tool_calls import permission_options
from hermes_tui.gateways.acp.updates import Aside, Update, Updates

GREETING_DELAY = 0.1  # Zed drops updates that come before the response that gives it the session
logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Bookmark(SessionChanged):
    reached: asyncio.Event = field(default_factory=asyncio.Event)


class Relay:
    def __init__(self, client: Client, conversation: Conversation, updates: Updates) -> None:
        self.updates = updates
        self._client = client
        self._conversation = conversation
        self._events = conversation.subscribe()
        self._following = False
        self._commands: list[schema.AvailableCommand] = []
        self._tasks = Tasks(_log_unless_the_editor_left)
        self._asking: dict[str, tuple[ApprovalRequested, asyncio.Task[None]]] = {}

    def start(self) -> None:
        """Call it just before the response that opens the session."""
        self._tasks.spawn(self._greet())

    async def close(self) -> None:
        await self._tasks.close()

    def say(self, markdown: str) -> None:
        self._events.put(Aside(markdown))

    async def flush(self) -> None:
        """Wait until all that has happened so far is sent."""
        if not self._conversation.closed:
            self._events.put(bookmark := _Bookmark())
            await bookmark.reached.wait()

    async def send(self, updates: Iterable[Update]) -> None:
        for update in updates:
            await self._client.session_update(self._conversation.id, update)

    async def offer_commands(self, *, again: bool) -> None:
        """Sends the list if it has changed, as it does when a skill is learned."""
        commands = [
            schema.AvailableCommand(
                name=command.name,
                description=one_line(command.summary, 200),
                input=schema.AvailableCommandInput(schema.UnstructuredCommandInput(hint=command.usage))
                if command.usage
                else None,
            )
            for command in await registry.commands_for(self._conversation)
        ]
        if again or commands != self._commands:
            self._commands = commands
            await self.send([schema.AvailableCommandsUpdate(available_commands=commands)])

    def follow(self) -> None:
        if not self._following:
            self._following = True
            self._tasks.spawn(self._follow())

    async def _greet(self) -> None:
        await asyncio.sleep(GREETING_DELAY)
        self.follow()
        await self.offer_commands(again=True)

    async def _follow(self) -> None:
        async for event in self._events:
            try:
                await self.send(self.updates.of(event))
                if isinstance(event, ApprovalRequested):
                    if event.build_modes:  # it belongs to no call, and an editor needs one to show it on
                        shown = self.updates.calls.to_approve(event).model_dump(exclude_none=True)
                        await self.send([schema.ToolCallStart(**shown)])
                    self._asking[event.request_id] = event, self._tasks.spawn(self._ask(event))
                elif isinstance(event, ApprovalAnswered):
                    await self._answered(event)
            except ConnectionError:
                self._conversation.interrupt("Cut short because the editor went away. It may have partly run.")
            except Exception:
                logger.exception("An update for %s was lost", type(event).__name__)
            if isinstance(event, _Bookmark):
                event.reached.set()

    async def _ask(self, request: ApprovalRequested) -> None:
        choice: Choice = "deny"
        mode = None
        try:
            response = await self._client.request_permission(
                session_id=self._conversation.id,
                tool_call=self.updates.calls.to_approve(request),
                options=permission_options(request),
            )
            # `AllowedOutcome` means only that an option was picked, and that may be the refusal.
            if isinstance(response.outcome, schema.AllowedOutcome):
                picked = response.outcome.option_id
                mode = next((each for each in request.build_modes if each == picked), None)
                choice = "once" if mode else next((each for each in request.choices if each == picked), "deny")
        except (RequestError, ValueError) as error:
            logger.warning("The editor did not answer a permission request, so it is denied: %s", error)
        finally:
            self._conversation.approvals.answer(request.request_id, choice, Remarks(mode=mode))

    async def _answered(self, answer: ApprovalAnswered) -> None:
        request, asking = self._asking.pop(answer.request_id)
        asking.cancel()  # withdraws the request, if the turn was stopped first
        if request.build_modes:
            await self.send([schema.ToolCallProgress(tool_call_id=request.call_id, status="completed")])
        elif answer.choice != "deny":
            await self.send([schema.ToolCallProgress(tool_call_id=request.call_id, status="in_progress")])


def _log_unless_the_editor_left(error: BaseException) -> None:
    if not isinstance(error, ConnectionError):
        log_failure(error)
