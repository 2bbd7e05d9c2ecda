"""OpenRouter's sign-in, which ends in an ordinary API key: https://openrouter.ai/docs/guides/overview/auth/oauth"""

import asyncio
import secrets
from urllib.parse import urlencode, urljoin

from agent.common import safe_json
from agent.configuration.endpoints import KNOWN_PROVIDERS
from agent.configuration.sign_in import browser, http
from agent.errors import UserError


async def sign_in(guide: browser.Guide) -> str:
    api, verifier = KNOWN_PROVIDERS["openrouter"][0], secrets.token_urlsafe(48)
    async with browser.listening(0) as callback:
        callback.mark = secrets.token_hex(16)  # in the path, as this flow documents no `state`
        asked = {"callback_url": f"http://localhost:{callback.port}/{callback.mark}", **browser.challenge_of(verifier)}
        answer = await callback.answer(f"{urljoin(api, '/auth')}?{urlencode(asked)}", guide)
    proof = {"code": answer["code"], "code_verifier": verifier, "code_challenge_method": "S256"}
    issued = await asyncio.to_thread(http.ask, "POST", f"{api}/auth/keys", json=proof)
    if not (key := safe_json.string(issued.get("key"))):
        raise UserError("OpenRouter sent no key. Try again, or paste one from https://openrouter.ai/keys.")
    return key
