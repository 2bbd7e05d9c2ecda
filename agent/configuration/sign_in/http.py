"""One request to a sign-in service. It blocks: a thread cannot be cancelled between a token's issue and its storing."""

from typing import Any

import httpx2

from agent.common import safe_json
from agent.common.proxies import proxy_for
from agent.common.text import one_line
from agent.errors import UserError

SECONDS = 20


class SignInRefused(UserError):
    """The service said no, so asking again will not help."""

    def __init__(self, message: str, code: str) -> None:
        super().__init__(message)
        self.code = code


def ask(method: str, url: str, **content: Any) -> dict[str, Any]:
    address = httpx2.URL(url)
    try:
        transport = httpx2.HTTPTransport(proxy=proxy_for(address))
        with httpx2.Client(transport=transport, timeout=SECONDS) as client:
            response = client.request(method, url, **content)
    except (ValueError, httpx2.InvalidURL):  # whose words can hold the proxy's password
        raise UserError("HTTPS_PROXY or ALL_PROXY is not an http://, https:// or socks5:// address.") from None
    except (httpx2.HTTPError, OSError) as error:
        raise UserError(f"Cannot reach {address.host}: {error}. Check the network and try again.") from None
    answer = safe_json.mapping(safe_json.parsed(response.content))
    if response.is_success:
        return answer
    error_fields = safe_json.mapping(answer.get("error"))
    code = safe_json.string(answer.get("error") if not error_fields else error_fields.get("code"))
    reason = safe_json.string(answer.get("error_description") or error_fields.get("message")) or code
    message = f"{address.host} answered HTTP {response.status_code}: {one_line(reason, 200) or response.reason_phrase}."
    if response.is_client_error and response.status_code not in (408, 429):
        raise SignInRefused(message, code)
    raise UserError(f"{message} Try again in a while.")
