"""The protocol's methods. The SDK calls them by name, and answers "method not found" for the rest."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar, cast

import acp
from acp import RequestError, schema

from agent.common.text import printable, well_formed
from agent.conversation import Conversation
from agent.errors import UserError
from agent.options import Options
from agent.runtime import Runtime
from agent.store.sessions import UnknownSession
from hermes_tui import __version__
from hermes_tui.gateways.acp.relay import Relay
from hermes_tui.gateways.acp.session import EditorSession, mcp_config
from hermes_tui.gateways.acp.updates import Updates, choose, listed_models, modes

PAGE = 100
INVALID_PARAMS, NOT_FOUND = -32602, -32002
Arguments = ParamSpec("Arguments")
Response = TypeVar("Response")


def _explained(method: Callable[Arguments, Awaitable[Response]]) -> Callable[Arguments, Awaitable[Response]]:
    """Editors show an error's message and hide its data, so the cause and how to mend it go in the message."""

    @wraps(method)
    async def call(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Response:
        try:
            return await method(*arguments, **keywords)
        except UserError as error:
            code = NOT_FOUND if isinstance(error, UnknownSession) else INVALID_PARAMS
            raise RequestError(code, printable(str(error))) from None

    return call


class EditorAgent:
    def __init__(self, runtime: Runtime, tools: tuple[str, ...] | None) -> None:
        self._runtime = runtime
        self._tools = tools
        self._client: acp.Client | None = None
        self._sessions: dict[str, EditorSession] = {}
        self._models: list[str] = []
        self._shows_notices = False

    def on_connect(self, conn: acp.Client) -> None:
        self._client = conn

    async def initialize(
        self, protocol_version: int, client_capabilities: schema.ClientCapabilities | None = None, **_: Any
    ) -> schema.InitializeResponse:
        offered = client_capabilities.session if client_capabilities else None
        self._shows_notices = offered is not None and offered.notices is not None
        capabilities = schema.AgentCapabilities(
            load_session=True,
            prompt_capabilities=schema.PromptCapabilities(image=True, embedded_context=True),
            mcp_capabilities=schema.McpCapabilities(http=True, sse=True),
            session_capabilities=schema.SessionCapabilities(
                list=schema.SessionListCapabilities(),
                resume=schema.SessionResumeCapabilities(),
                close=schema.SessionCloseCapabilities(),
            ),
        )
        about = schema.Implementation(name="hermes-tui", title="hermes-tui", version=__version__)
        return schema.InitializeResponse(
            protocol_version=acp.PROTOCOL_VERSION, agent_capabilities=capabilities, agent_info=about, auth_methods=[]
        )

    @_explained
    async def new_session(self, cwd: str, mcp_servers: Any = None, **_: Any) -> schema.NewSessionResponse:
        session = await self._adopt(await self._runtime.start(await self._options(cwd, mcp_servers)))
        return schema.NewSessionResponse(session_id=session.conversation.id, **_greet(session))

    @_explained
    async def load_session(
        self, cwd: str, session_id: str, mcp_servers: Any = None, **_: Any
    ) -> schema.LoadSessionResponse:
        session = await self._reopen(session_id, await self._options(cwd, mcp_servers))
        await session.relay.updates.calls.learn_kinds()
        await session.relay.send(session.relay.updates.history())
        return schema.LoadSessionResponse(**_greet(session))

    @_explained
    async def resume_session(
        self, session_id: str, cwd: str, mcp_servers: Any = None, **_: Any
    ) -> schema.ResumeSessionResponse:
        session = await self._reopen(session_id, await self._options(cwd, mcp_servers))
        return schema.ResumeSessionResponse(**_greet(session))

    @_explained
    async def list_sessions(
        self, cwd: str | None = None, cursor: str | None = None, **_: Any
    ) -> schema.ListSessionsResponse:
        if cursor and not (cursor.isdecimal() and len(cursor) < 10):
            raise UserError(f"The cursor {cursor!r} is not one that session/list gave.")
        folder, offset = await asyncio.to_thread(os.path.realpath, cwd) if cwd else None, int(cursor or 0)
        found = await self._runtime.store.sessions.list(cwd=folder, scope="", limit=PAGE + 1, offset=offset)
        sessions = [
            schema.SessionInfo(
                session_id=session.id,
                cwd=cwd or session.cwd or os.getcwd(),  # an imported session may have none
                title=printable(session.title),
                updated_at=datetime.fromtimestamp(session.updated_at, UTC).isoformat(timespec="seconds"),
            )
            for session in found[:PAGE]
        ]
        return schema.ListSessionsResponse(sessions=sessions, next_cursor=str(offset + PAGE) if found[PAGE:] else None)

    @_explained
    async def close_session(self, session_id: str, **_: Any) -> schema.CloseSessionResponse:
        session = self._session(session_id)
        del self._sessions[session_id]
        await session.close()
        return schema.CloseSessionResponse()

    @_explained
    async def prompt(self, session_id: str, prompt: list[Any], **_: Any) -> schema.PromptResponse:
        return schema.PromptResponse(stop_reason=await self._session(session_id).prompt(prompt))

    async def cancel(self, session_id: str, **_: Any) -> None:
        if session := self._sessions.get(session_id):
            session.cancel()

    @_explained
    async def set_session_mode(self, session_id: str, mode_id: str, **_: Any) -> schema.SetSessionModeResponse:
        await choose(self._session(session_id).conversation, "mode", mode_id)
        return schema.SetSessionModeResponse()

    @_explained
    async def set_config_option(
        self, config_id: str, session_id: str, value: object, **_: Any
    ) -> schema.SetSessionConfigOptionResponse:
        session = self._session(session_id)
        await choose(session.conversation, config_id, value)
        return schema.SetSessionConfigOptionResponse(config_options=session.relay.updates.menus())

    async def close(self) -> None:
        await asyncio.gather(*(session.relay.close() for session in self._sessions.values()))

    def _session(self, session_id: str) -> EditorSession:
        if session_id not in self._sessions:
            raise UnknownSession(f"Session {session_id!r} is not open here. Load or resume it first.")
        return self._sessions[session_id]

    async def _options(self, cwd: str, mcp_servers: Any) -> Options:
        if not os.path.isabs(cwd) or not await asyncio.to_thread(os.path.isdir, cwd):
            raise UserError(f"cwd must be the absolute path of a folder, and {cwd!r} is not.")
        servers = mcp_config(mcp_servers)
        return Options(Path(cwd), "acp", tools=self._tools, can_answer_questions=False, mcp_servers=servers)

    async def _reopen(self, session_id: str, options: Options) -> EditorSession:
        if session := self._sessions.get(session_id):
            if not await asyncio.to_thread(options.cwd.samefile, session.conversation.cwd):
                raise UserError(f"Session {session_id} is open in {session.conversation.cwd}. Close it first.")
            return session
        return await self._adopt(await self._runtime.resume(well_formed(session_id), options))

    async def _adopt(self, conversation: Conversation) -> EditorSession:
        assert self._client
        self._models = self._models or await listed_models(conversation)
        updates = Updates(conversation, self._models, shows_notices=self._shows_notices)
        self._sessions[conversation.id] = EditorSession(conversation, Relay(self._client, conversation, updates))
        return self._sessions[conversation.id]


def _greet(session: EditorSession) -> dict[str, Any]:
    """What each response that opens a session holds. The list of commands follows it."""
    session.relay.start()
    return {"modes": modes(session.conversation), "config_options": session.relay.updates.menus()}


async def serve(
    runtime: Runtime, tools: tuple[str, ...] | None, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    """Until the editor goes away. The runtime then closes the conversations, and with them their children."""
    agent = EditorAgent(runtime, tools)
    try:
        await acp.run_agent(cast(acp.Agent, agent), writer, reader)
    finally:
        await agent.close()
