"""The sign-in services of OpenRouter and ChatGPT, on loopback. Neither real service was ever called.

OpenRouter: https://openrouter.ai/docs/guides/overview/auth/oauth.
ChatGPT: the pages under https://developers.openai.com/siwc/token-sharing-open-source. `sign-in` was read itself;
`profiles-and-sessions`, `models-and-inference`, `errors-and-recovery` and `preview-limitations` were read as
HackForJoy/dsh-openai-siwc summarises them, in docs/research/openai-siwc-protocol.md.
"""

import base64
import hashlib
import secrets
import time
from contextlib import asynccontextmanager
from functools import cache
from urllib.parse import urlencode

import aiohttp
import jwt
from aiohttp import web
from aiohttp.test_utils import TestServer
from cryptography.hazmat.primitives.asymmetric import rsa

from agent.configuration.endpoints import KNOWN_PROVIDERS
from tests.support.model import fail

RESOURCE = "https://api.openai.com/v1"
SCOPES = "openid profile email offline_access resource.invoke chatgpt.tokens.use.direct"
PLAN_MODELS = {
    "models": [
        {"slug": "gpt-6-sol", "visibility": "list", "context_window": 272_001},
        {"slug": "internal", "visibility": "hide"},
    ]
}


@cache
def signing_key(name):
    return rsa.generate_private_key(65537, 2048)


def proves(verifier, asked):
    challenge = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).decode().rstrip("=")
    return (asked.get("code_challenge"), asked.get("code_challenge_method")) == (challenge, "S256")


def refusal(code, status=400):
    return web.json_response({"error": code}, status=status)


class Accounts:
    def __init__(self):
        self.url = ""
        self.pages = []  # the parameters of each sign-in page that was opened
        self.access, self.refresh, self.refreshes = set(), set(), 0
        self.lifetime, self.scope, self.claims, self.signer = 3600, SCOPES, {}, "right"
        self.declines = self.is_down = False
        self._codes = {}

    async def page(self, request):
        asked, code = dict(request.query), secrets.token_hex()
        self.pages.append(asked)
        self._codes[code] = asked
        answer = {"error": "access_denied"} if self.declines else {"code": code}
        if request.path == "/auth":
            raise web.HTTPFound(f"{asked['callback_url']}?{urlencode(answer)}")
        is_new = asked["client_id"] == "dynamic_agent_client"
        sound = asked["redirect_uri"].startswith("http://127.0.0.1:") and asked["redirect_uri"].endswith(
            "/auth/callback"
        )
        sound &= asked["ext_agent_host_id"].startswith("urn:uuid:") and is_new == ("agent_name_hint" in asked)
        if not sound or (asked["scope"], asked["resource"], asked["response_type"]) != (SCOPES, RESOURCE, "code"):
            return refusal("invalid_request")
        answer |= {"state": asked["state"]} | ({"client_id": "oaiapp_1"} if is_new else {})
        raise web.HTTPFound(f"{asked['redirect_uri']}?{urlencode(answer)}")

    async def key(self, request):
        body = await request.json()
        if not proves(body["code_verifier"], self._codes.pop(body["code"], {})):
            return web.json_response({"error": {"code": 403, "message": "Invalid code or code_verifier"}}, status=403)
        return web.json_response({"key": "sk-or-issued"})

    async def token(self, request):
        form, asked = await request.post(), {}
        if self.is_down:
            return refusal("temporarily_unavailable", 503)
        if (form["client_id"], form["resource"]) != ("oaiapp_1", RESOURCE):
            return refusal("invalid_client")
        if form["grant_type"] == "refresh_token":
            self.refreshes += 1
            if form["refresh_token"] not in self.refresh:
                return refusal("refresh_token_reused")
            self.refresh.remove(form["refresh_token"])
        else:
            asked = self._codes.pop(form["code"], {})
            if not proves(form["code_verifier"], asked) or form["redirect_uri"] != asked["redirect_uri"]:
                return refusal("invalid_grant")
        claims = {"iss": self.url, "aud": "oaiapp_1", "sub": "u", "exp": time.time() + 99, "nonce": asked.get("nonce")}
        self.access.add(access := secrets.token_hex())
        self.refresh.add(refresh := secrets.token_hex())
        id_token = jwt.encode(claims | self.claims, signing_key(self.signer), "RS256", {"kid": "k"})
        issued = {"access_token": access, "refresh_token": refresh, "id_token": id_token}
        return web.json_response(issued | {"expires_in": self.lifetime, "scope": self.scope})

    async def revoke(self, request):
        self.refresh.discard((await request.post())["token"])
        return web.Response(status=503 if self.is_down else 200)

    async def keys(self, request):
        key = jwt.algorithms.RSAAlgorithm.to_jwk(signing_key("right").public_key(), as_dict=True)
        return web.json_response({"keys": [key | {"kid": "k"}]})

    def on_plan(self, reply):
        """A `ScriptedModel`'s script that refuses what a plan refuses, and else gives `reply`."""

        def answer(request):
            body = request.body
            if (request.headers["authorization"] or "").removeprefix("Bearer ") not in self.access:
                return fail(401, {"error": {"code": "subscription_sharing_invalid_user"}})
            refused = body.keys() & {"max_output_tokens", "temperature", "top_p", "prompt_cache_retention", "user"}
            refused |= {"tools" for tool in body.get("tools", ()) if tool["type"] != "namespace"}
            if refused or body["store"] or not body["stream"]:
                return fail(400, {"error": {"code": "subscription_sharing_unsupported_capability"}})
            return reply

        return answer


@asynccontextmanager
async def sign_in_services(model, monkeypatch):
    """Every known provider is `model` for as long as this lasts, and no real host can be reached."""
    accounts, app = Accounts(), web.Application()

    async def relay(request):
        async with aiohttp.request(
            request.method, f"{model.url}/{request.match_info['path']}", data=await request.read()
        ) as r:
            return web.Response(body=await r.read(), status=r.status, content_type=r.content_type)

    app.add_routes([web.get(path, accounts.page) for path in ("/auth", "/api/accounts/authorize")])
    app.add_routes([web.post("/api/v1/auth/keys", accounts.key), web.get("/.well-known/jwks.json", accounts.keys)])
    app.add_routes([web.post(f"/api/accounts/oauth/{name}", getattr(accounts, name)) for name in ("token", "revoke")])
    app.add_routes([web.route("*", "/api/v1/{path:.*}", relay)])
    async with TestServer(app, host="127.0.0.1") as server:
        accounts.url = f"http://127.0.0.1:{server.port}"
        for name, (_, variable) in KNOWN_PROVIDERS.items():
            url = f"{accounts.url}/api/v1" if name == "openrouter" else model.url
            monkeypatch.setitem(KNOWN_PROVIDERS, name, (url, variable))
        monkeypatch.setattr("agent.configuration.sign_in.chatgpt.ISSUER", accounts.url)
        monkeypatch.setattr("agent.configuration.sign_in.chatgpt.USUAL_PORT", 0)
        yield accounts


async def browse(url, *, same_machine=True):
    """Returns the address that the browser is sent back to."""
    async with aiohttp.request("GET", url, allow_redirects=False) as page:
        address = page.headers["location"]
    if same_machine:
        async with aiohttp.request("GET", address.replace("//localhost", "//127.0.0.1")) as landing:
            assert "close this tab" in await landing.text()
    return address
