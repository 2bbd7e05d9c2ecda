"""Signing in to a server. The SDK discovers, registers and refreshes, and stores tokens for all processes."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import httpx2
from mcp.client.oauth import (
    Challenge,
    FileOAuthStore,
    OAuthApp,
    OAuthError,
    PreRegistrationRequiredError,
    RegisteredClient,
    ServerSettings,
    UserAuth,
)

from agent.common.proxies import ProxyTransport
from agent.common.text import one_line
from agent.configuration.sign_in.browser import Callback
from agent.errors import UserError
from agent.llm.network import is_loopback
from agent.tools.mcp.specs import ServerSpec

_OWNER = "owner"  # the SDK can serve many users and browsers; a home has one, whichever process finishes the sign-in


def http_client(url: str, **options: Any) -> httpx2.AsyncClient:
    return httpx2.AsyncClient(
        transport=None if is_loopback(httpx2.URL(url).host) else ProxyTransport(), trust_env=False, **options
    )


async def auth_for(spec: ServerSpec) -> UserAuth:
    """It sends the stored token, if there is one. A request that needs a sign-in raises; it never opens a browser."""
    if not (oauth := spec.oauth):
        raise UserError(f"{spec.name} has no sign-in: it is a program, or has Authorization under its headers.")
    store = FileOAuthStore(oauth.tokens, encryption_key=None)

    def auth(client: RegisteredClient | None) -> UserAuth:
        scopes = oauth.scope.split() or None
        settings = ServerSettings(client=client, scopes=scopes, allow_fixed_redirect_uri=client is not None)
        app = OAuthApp(
            "hermes-tui",
            store=store,
            server_settings={spec.url: settings},
            http_client_factory=lambda: http_client(spec.url),
        )
        return app.auth(spec.url, user_id=_OWNER)

    if not oauth.client_id:
        return auth(None)
    issuer = oauth.issuer or (await auth(None).discover()).authorization_server.issuer
    if oauth.client_secret and not oauth.issuer:  # else the server could choose who is sent the secret
        raise UserError(f"If the client_secret is for {issuer}, set that as oauth.issuer.")
    return auth(RegisteredClient(issuer=issuer, client_id=oauth.client_id, client_secret=oauth.client_secret or None))


async def begin(spec: ServerSpec, callback: Callback, challenge: Challenge | None) -> str:
    """Returns the page to open. `challenge` is how the server last refused us, which may name the scopes it wants."""
    path = "callback" if spec.oauth and spec.oauth.client_id else "{issuer_hash}/callback"
    with _explained(spec):
        request = await (await auth_for(spec)).start_authorization(
            challenge, session_id=_OWNER, redirect_uri=f"http://127.0.0.1:{callback.port}/{path}"
        )
    callback.mark = request.state
    return request.url


async def finish(spec: ServerSpec, address: str) -> None:
    with _explained(spec):
        await (await auth_for(spec)).finish_authorization(address, session_id=_OWNER)


async def sign_out(spec: ServerSpec) -> None:
    with _explained(spec):
        await (await auth_for(spec)).delete_tokens()


@contextmanager
def _explained(spec: ServerSpec) -> Iterator[None]:
    try:
        yield
    except PreRegistrationRequiredError as error:
        raise UserError(
            f"{spec.name} takes only registered apps. Register one at {error.issuer}, with a redirect to "
            "http://127.0.0.1:PORT/callback, and set issuer, client_id and redirect_port under the server's `oauth`."
        ) from error
    except OAuthError as error:
        reason = one_line(f"{error} {error.description or ''}", 300).rstrip(".")
        raise UserError(
            f"The sign-in to {spec.name} failed: {reason}. `/mcp login {spec.name}` starts anew."
        ) from error
