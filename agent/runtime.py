"""What one process shares between its conversations: the settings, the store and the connections to models."""

import asyncio
import time
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack
from dataclasses import replace
from typing import TYPE_CHECKING, Any, BinaryIO

from agent.configuration.endpoints import Endpoint, with_model
from agent.configuration.home import project_root
from agent.conversation import Conversation
from agent.errors import UserError
from agent.extension import Shared
from agent.llm.base import Model
from agent.llm.client import open_model
from agent.messages import Message, Prefix
from agent.options import Options
from agent.rooms.keys import scope_of
from agent.settings import Settings
from agent.store import Store
from agent.store.sessions import Session, UnknownSession, new_session_id

if TYPE_CHECKING:
    from agent.llm.local.server import Progress


class LocalModelError(UserError):
    """The model on this machine could not be fetched or started."""


class Runtime:
    """`async with Runtime(settings) as runtime`. Leaving it closes every conversation, then what they shared."""

    def __init__(self, settings: Settings, progress: Callable[["Progress"], None] = lambda progress: None) -> None:
        self.settings = settings
        self.store = Store(settings.home)
        self.conversations: set[Conversation] = set()
        self._progress = progress
        self._models: list[tuple[Endpoint, Model]] = []
        self._shared: dict[Callable[[Runtime], Any], Any] = {}
        self._stack = AsyncExitStack()

    async def __aenter__(self) -> "Runtime":
        async with AsyncExitStack() as stack:
            await stack.enter_async_context(self.store)
            if self.settings.local is not None:
                from agent.llm.local.server import local_model

                local = local_model(self.settings, self.settings.local, self._progress)
                try:
                    self.settings = replace(self.settings, endpoint=await stack.enter_async_context(local))
                except UserError as error:
                    raise LocalModelError(str(error)) from error
            stack.push_async_callback(self._close_models)
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, *exception: object) -> None:
        async with self._stack:
            closing = [conversation.close() for conversation in self.conversations]
            if error := next(filter(None, await asyncio.gather(*closing, return_exceptions=True)), None):
                raise error

    def model(self, endpoint: Endpoint) -> Model:
        """The process's one model for this endpoint, so that what it learns of the server is learned once."""
        if not (model := next((model for known, model in self._models if known == endpoint), None)):
            self._models.append((endpoint, model := open_model(endpoint)))
        return model

    def endpoint_named(self, name: str) -> Endpoint:
        """The endpoint for `NAME` or `PROVIDER:NAME`; the settings' own for an empty name."""
        endpoint = self.settings.require_endpoint()
        return with_model(endpoint, name, self.settings.providers) if name else endpoint

    async def shared(self, make: Callable[["Runtime"], Shared]) -> Shared:
        """The process's one `make(runtime)`, which is closed with the runtime."""
        if make not in self._shared:
            self._shared[make] = make(self)
            self._stack.push_async_callback(self._shared[make].close)
        shared: Shared = self._shared[make]
        return shared

    async def start(
        self,
        options: Options,
        history: Sequence[Message] = (),
        *,
        prefix: Prefix | None = None,
        parent_id: str | None = None,
        title: str = "",
    ) -> Conversation:
        """A new session, which is stored with its first message. `history` gives it messages to go on from."""
        session_id, now = options.session_id or new_session_id(), time.time()
        options = replace(options, cwd=options.cwd.resolve(), scope=options.scope or scope_of(session_id))
        model = self.endpoint_named(options.model).model
        folders = (str(options.cwd), str(project_root(options.cwd)))
        session = Session(session_id, title, options.source, options.scope, *folders, model, parent_id, now, now)
        lock = await self.store.sessions.lock(session_id)
        try:
            if options.session_id and await self.store.sessions.get(session_id):
                raise UserError(f"Session {session_id} already exists. Resume it instead.")
            if history:
                session = replace(session, title=title or history[0].text[:60])
                await self.store.sessions.create(session, history, prefix)
            return await self._open(session, options, lock, stored=bool(history))
        except BaseException:
            lock.close()
            raise

    async def resume(self, session_id: str, options: Options) -> Conversation:
        """Carry on a stored session, in `options.cwd`. Raises `UnknownSession` or `SessionBusy`."""
        lock = await self.store.sessions.lock(session_id)
        try:
            if not (session := await self.store.sessions.get(session_id)):
                raise UnknownSession(f"No session has the id {session_id!r}.")
            options = replace(options, cwd=options.cwd.resolve(), scope=session.scope)
            return await self._open(session, options, lock, stored=True)
        except BaseException:
            lock.close()
            raise

    async def _open(self, session: Session, options: Options, lock: BinaryIO, *, stored: bool) -> Conversation:
        conversation = Conversation(self, session, options, self.model(self.endpoint_named(options.model)), lock)
        conversation.resumed = session.message_count > 0
        self.conversations.add(conversation)
        try:
            await conversation.open(stored=stored)
        except BaseException:
            await conversation.close()
            raise
        return conversation

    async def _close_models(self) -> None:
        for _, model in self._models:
            await model.close()
