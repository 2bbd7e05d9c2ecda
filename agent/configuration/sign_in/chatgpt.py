"""Using a ChatGPT plan, as OpenAI opens it to open-source apps.

https://developers.openai.com/siwc/token-sharing-open-source. Each installation is issued a client id of its own. A
refresh token works once, so every change to the file is made under a lock that all processes share.

Tokens lapse after 30 days unused. The client id outlasts a sign-out, so to change accounts, also delete the file.
"""

import asyncio
import json
import secrets
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from filelock import FileLock, Timeout

from agent.common import safe_json
from agent.common.files import read_text, write_atomically
from agent.configuration.sign_in import browser, http
from agent.errors import UserError

ISSUER = "https://auth.openai.com"
RESOURCE = "https://api.openai.com/v1"
PLAN_SCOPE = "chatgpt.tokens.use.direct"
USUAL_PORT = 1455
MARGIN_SECONDS = 120
_DEAD = {"invalid_grant", "invalid_refresh_token", "token_expired"}
_DEAD |= {"refresh_token_expired", "refresh_token_invalidated", "refresh_token_reused"}
_TOKEN_FIELDS = {"access": str, "refresh": str, "expires_at": float}
Account = dict[str, Any]  # host_id and client_id, which outlast a sign-out, and tokens


async def sign_in(file: Path, guide: browser.Guide) -> None:
    account = await asyncio.to_thread(_remember, file)
    verifier, nonce = secrets.token_urlsafe(48), secrets.token_urlsafe(16)
    first_time = {"client_id": "dynamic_agent_client", "agent_name_hint": "hermes-tui"}
    async with browser.listening(USUAL_PORT, 0) as callback:
        callback.mark = secrets.token_urlsafe(16)
        both = {"redirect_uri": f"http://127.0.0.1:{callback.port}/auth/callback", "resource": RESOURCE}
        asked = {
            **({"client_id": account["client_id"]} if account.get("client_id") else first_time),
            "ext_agent_host_id": account["host_id"],
            "response_type": "code",
            "scope": f"openid profile email offline_access resource.invoke {PLAN_SCOPE}",
            "state": callback.mark,
            "nonce": nonce,
            **both,
            **browser.challenge_of(verifier),
        }
        answer = await callback.answer(f"{ISSUER}/api/accounts/authorize?{urlencode(asked)}", guide)
    client_id = account.get("client_id") or answer.get("client_id")
    if not client_id or answer.get("client_id", client_id) != client_id:
        raise UserError(f"ChatGPT did not name this app's registration. To start afresh, delete {file}.")
    form = {"grant_type": "authorization_code", "code": answer["code"], "code_verifier": verifier, **both}
    await asyncio.to_thread(_redeem, file, client_id, form, nonce)


def is_signed_in(file: Path) -> bool:
    return "tokens" in _read(file)


def access_token(file: Path, rejected: str = "") -> str:
    """This blocks. It is refreshed if it is about to expire, or is the one that the API has `rejected`."""
    with _editing(file) as account:
        if not (tokens := account.get("tokens")):
            raise http.SignInRefused("You are not signed in to ChatGPT.", "")
        seconds_left = 0 if tokens["access"] == rejected else tokens["expires_at"] - time.time()
        if seconds_left < MARGIN_SECONDS:
            form = {"grant_type": "refresh_token", "refresh_token": tokens["refresh"], "resource": RESOURCE}
            try:
                account["tokens"] = _tokens(_ask_for_tokens(account["client_id"], form), tokens["refresh"])
            except UserError as error:
                if isinstance(error, http.SignInRefused) and error.code in _DEAD:
                    del account["tokens"]
                    raise http.SignInRefused(f"The ChatGPT sign-in has ended: {error}", error.code) from None
                if seconds_left <= 0:
                    raise
        return str(account["tokens"]["access"])


def sign_out(file: Path) -> str:
    """This blocks. Returns what to tell the user."""
    with _editing(file) as account:
        if not (tokens := account.pop("tokens", None)):
            return "You were not signed in to ChatGPT."
        form = {"token": tokens["refresh"], "token_type_hint": "refresh_token", "client_id": account["client_id"]}
        try:
            http.ask("POST", f"{ISSUER}/api/accounts/oauth/revoke", data=form)
        except UserError as error:
            return f"The tokens are removed, but not revoked. Disconnect the app in ChatGPT's settings. ({error})"
    return "Signed out of ChatGPT."


def _remember(file: Path) -> Account:
    with _editing(file) as account:
        account.setdefault("host_id", uuid.uuid4().urn)
    return account


def _redeem(file: Path, client_id: str, form: dict[str, str], nonce: str) -> None:
    with _editing(file) as account:
        account["client_id"] = client_id  # even if the rest fails, or each try would register another app
        try:
            issued = _ask_for_tokens(client_id, form)
        except http.SignInRefused as error:
            raise UserError(f"{error} Check that the account has a Plus or Pro plan.") from None
        _check_identity(safe_json.string(issued.get("id_token")), client_id, nonce)
        if PLAN_SCOPE not in safe_json.string(issued.get("scope")).split():
            raise UserError("The use of your plan was not allowed. Sign in again, and allow it.")
        account["tokens"] = _tokens(issued, "")


def _check_identity(id_token: str, client_id: str, nonce: str) -> None:
    import jwt

    try:
        keys = jwt.PyJWKSet.from_dict(http.ask("GET", f"{ISSUER}/.well-known/jwks.json"))
        key = keys[jwt.get_unverified_header(id_token)["kid"]].key
        required = ["exp", "sub", "nonce"]
        claims = jwt.decode(
            id_token, key, ["RS256"], {"require": required}, audience=client_id, issuer=ISSUER, leeway=60
        )
    except (jwt.PyJWTError, KeyError) as error:
        raise UserError(f"ChatGPT's ID token is not valid: {error}. Check this machine's clock.") from None
    if claims["nonce"] != nonce:
        raise UserError("ChatGPT's ID token belongs to another sign-in. Start again.")


def _ask_for_tokens(client_id: str, form: dict[str, str]) -> dict[str, Any]:
    return http.ask("POST", f"{ISSUER}/api/accounts/oauth/token", data={"client_id": client_id, **form})


def _tokens(issued: dict[str, Any], refresh_token: str) -> dict[str, Any]:
    if not (access := safe_json.string(issued.get("access_token"))):
        raise UserError("ChatGPT sent no token. Try again in a while.")
    expires_at = time.time() + (safe_json.number(issued.get("expires_in")) or 3600)
    return {"access": access, "refresh": issued.get("refresh_token") or refresh_token, "expires_at": expires_at}


def _read(file: Path) -> Account:
    """A damaged file counts as a sign-out, which the next sign-in mends."""
    account = safe_json.mapping(safe_json.parsed(read_text(file))) if file.exists() else {}
    tokens = safe_json.mapping(account.get("tokens"))
    if not (account.get("client_id") and all(isinstance(tokens.get(key), kind) for key, kind in _TOKEN_FIELDS.items())):
        account.pop("tokens", None)
    return account


@contextmanager
def _editing(file: Path) -> Iterator[Account]:
    try:
        file.parent.mkdir(mode=0o700, exist_ok=True)
        with FileLock(file.with_suffix(".lock"), timeout=3 * http.SECONDS, mode=0o600):
            account = _read(file)
            before = dict(account)
            try:
                yield account
            finally:
                if account != before:
                    write_atomically(file, json.dumps(account).encode())
    except Timeout:
        raise UserError("Another hermes-tui is still renewing the ChatGPT sign-in. Try again.") from None
    except OSError as error:
        raise UserError(f"Cannot write {file}: {error.strerror}.") from error
