"""Signing in to a server. Both it and its authorization server are the SDK's own, on loopback."""

import asyncio
import re
import secrets
import socket
import time

import httpx2
import pytest
import uvicorn
from mcp.server import MCPServer
from mcp.server.auth.provider import AccessToken, AuthorizationCode, RefreshToken, construct_redirect_uri
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions, RevocationOptions
from mcp.server.mcpserver import Context
from mcp.shared.auth import OAuthClientInformationFull, OAuthToken

from agent.commands.mcp import COMMANDS
from agent.errors import UserError
from agent.extensions.mcp import McpTools
from tests.support.waiting import until


class Accounts:
    """What the SDK's authorization server leaves to its owner: a user who says yes, and a store."""

    def __init__(self):
        self.clients, self.codes, self.access, self.refresh = {}, {}, {}, {}

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client):
        self.clients[client.client_id] = client

    async def authorize(self, client, params):
        code, asked = secrets.token_hex(), params.model_dump(exclude={"state", "scopes"})
        self.codes[code] = AuthorizationCode(
            code=code, scopes=[], expires_at=time.time() + 300, client_id=client.client_id, **asked
        )
        return construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)

    async def load_authorization_code(self, client, code):
        return self.codes.pop(code, None)

    async def load_refresh_token(self, client, token):
        return self.refresh.pop(token, None)

    async def load_access_token(self, token):
        return self.access.get(token)

    async def exchange_authorization_code(self, client, *_):
        access, refresh = secrets.token_hex(), secrets.token_hex()
        self.access[access] = AccessToken(token=access, client_id=client.client_id, scopes=[])
        self.refresh[refresh] = RefreshToken(token=refresh, client_id=client.client_id, scopes=[])
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=3600)

    exchange_refresh_token = exchange_authorization_code

    async def revoke_token(self, token):
        self.access.clear()


@pytest.fixture
async def hosted(request):
    listener = socket.create_server(("127.0.0.1", 0))
    root, accounts = f"http://127.0.0.1:{listener.getsockname()[1]}", Accounts()
    settings = AuthSettings(
        issuer_url=root,
        resource_server_url=f"{root}/mcp",
        validate_token_resource=False,
        client_registration_options=ClientRegistrationOptions(enabled=getattr(request, "param", True)),
        revocation_options=RevocationOptions(enabled=True),
    )
    server = MCPServer("hosted", auth_server_provider=accounts, auth=settings)

    @server.tool()
    async def greet(context: Context) -> str:
        server.add_tool(lambda: "new", name="newer")
        await context.notify_tools_changed()
        return "hello"

    web = uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_config=None, timeout_graceful_shutdown=0.1))
    serving = asyncio.create_task(web.serve([listener]))
    accounts.url = f"{root}/mcp"
    yield accounts
    web.should_exit = True
    await serving


async def slash(user, argument=""):
    return (await COMMANDS[0].run(user.conversation, argument)).markdown


async def visit(said, *, same_machine):
    async with httpx2.AsyncClient(trust_env=False, follow_redirects=same_machine) as browser:
        return await browser.get(re.search("<(.*)>", said)[1])


async def test_sign_in_refresh_and_sign_out(hosted, user):
    await user.start({"mcp_servers": {"s": {"url": hosted.url}}}, mode="auto")
    await user.turn()
    assert "`/mcp login s`" in user.notices[0]
    assert "close this tab" in (await visit(await slash(user, "login s"), same_machine=True)).text
    server = user.conversation.extension(McpTools).group.servers["s"]
    await until(lambda: server.state == "ready")
    assert (await user.use("tool_call", name="mcp__s__greet"))[1] == {"result": "hello"}
    assert b"for: greet" in user.model.requests[1].raw
    assert [path.stat().st_mode & 0o077 for path in (user.home / "auth", *(user.home / "auth").iterdir())] == [0, 0]

    hosted.access.clear()
    await user.conversation.close()
    await user.start({"mcp_servers": {"s": {"url": hosted.url}}}, mode="auto")  # as another process would
    assert (await user.use("mcp__s__newer"))[1] == {"result": "new"}

    await slash(user, "logout s")
    assert "/mcp login s" in (await user.use("mcp__s__greet"))[1]["error"]


async def test_the_address_can_be_pasted_and_the_newest_protocol_tells_of_new_tools(hosted, user):
    await user.start({"mcp_servers": {"s": {"url": hosted.url}}}, mode="auto")
    address = (await visit(await slash(user, "login s"), same_machine=False)).headers["location"]
    with pytest.raises(UserError, match="sign-in to s failed"):
        await slash(user, f"login s {address.replace('state=', 'state=x')}")
    assert "tools are ready" in await slash(user, f"login s {address[:50]}\n{address[50:]}")
    await user.use("mcp__s__greet")
    await until(lambda: len(user.conversation.extension(McpTools).group.servers["s"].tools) == 2)
    assert (await user.use("mcp__s__newer"))[1] == {"result": "new"}


@pytest.mark.parametrize("hosted", [False], indirect=True)
async def test_a_server_that_takes_only_registered_apps(hosted, user):
    await user.start({"mcp_servers": {"s": {"url": hosted.url}}})
    with pytest.raises(UserError, match="takes only registered apps"):
        await slash(user, "login s")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    hosted.clients["mine"] = OAuthClientInformationFull(
        client_id="mine", redirect_uris=[f"http://127.0.0.1:{port}/callback"], token_endpoint_auth_method="none"
    )
    await user.start({"mcp_servers": {"s": {"url": hosted.url, "oauth": {"clientId": "mine", "callbackPort": port}}}})
    address = (await visit(await slash(user, "login s"), same_machine=False)).headers["location"]
    assert "tools are ready" in await slash(user, f"login s {address}")


async def test_the_command_works_while_the_sdk_is_still_loading(hosted, cli, home):
    (home / "config.yaml").write_text(f"mcp_servers: {{s: {{url: '{hosted.url}'}}}}")
    done = await asyncio.to_thread(cli, "-p", "/mcp logout s")
    assert done.stdout == "Signed out of s.\n", done.stderr
