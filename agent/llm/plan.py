"""Requests on a ChatGPT plan, whose key is a token that lasts an hour."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

import httpx2

from agent.configuration.endpoints import Endpoint
from agent.configuration.sign_in import chatgpt
from agent.configuration.sign_in.http import SignInRefused
from agent.errors import UserError
from agent.llm.connection import Connection
from agent.llm.failure import Failure

_SIGN_IN = "Sign in with /login chatgpt, or `hermes-tui login chatgpt`."
_ADVICE = {
    "subscription_sharing_usage_limit_exceeded": "See https://chatgpt.com/settings/usage, or switch with /model.",
    "subscription_sharing_user_not_eligible": "This needs a Plus or Pro plan. Choose another provider with /login.",
}


class PlanConnection(Connection):
    def __init__(self, endpoint: Endpoint, token_file: Path) -> None:
        super().__init__(endpoint)
        self._token_file = token_file

    @asynccontextmanager
    async def open(self, path: str, body: bytes | None = None) -> AsyncIterator[httpx2.Response]:
        token = await self._authorize()
        try:
            async with AsyncExitStack() as stack:
                try:
                    response = await stack.enter_async_context(super().open(path, body))
                except Failure as failure:
                    if failure.status != 401:
                        raise
                    token = await self._authorize(rejected=token)
                    response = await stack.enter_async_context(super().open(path, body))
                yield response
        except Failure as failure:  # also from inside the stream, where a limit can be reached
            failure.message = failure.message.replace(token, "[key]")
            advice = next((_ADVICE[code] for code in failure.codes if code in _ADVICE), "")
            if advice or failure.status == 401:
                raise Failure(failure.message, failure.status, advice=advice or _SIGN_IN, attempts=1) from None
            raise

    async def _authorize(self, rejected: str = "") -> str:
        """The file is read for each request, as another process may have renewed or removed the token."""
        try:
            token = await asyncio.to_thread(chatgpt.access_token, self._token_file, rejected)
        except SignInRefused as error:
            raise Failure(str(error), advice=_SIGN_IN, attempts=1) from None
        except UserError as error:
            raise Failure(str(error), advice="The sign-in is kept.") from None
        self._headers["authorization"] = f"Bearer {token}"
        return token
