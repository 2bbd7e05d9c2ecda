"""What every request passes before its route: the origin check, the key, and errors in OpenAI's shape."""

import hmac
import logging

from aiohttp import web
from aiohttp.typedefs import Handler

from agent.errors import UserError
from hermes_tui.gateways.runs_api.settings import ApiSettings

_TYPES = {429: "rate_limit_error", 500: "server_error", 502: "server_error"}
MAX_BODY_BYTES = 10_000_000
_OPEN_PATHS = ("/health", "/v1/health")
_CORS = {
    "Access-Control-Allow-Methods": "GET, POST, OPTIONS",
    "Access-Control-Allow-Headers": "Authorization, Content-Type, Idempotency-Key, Last-Event-ID, X-Hermes-Session-Key",
    "Access-Control-Expose-Headers": "Idempotency-Replayed, Retry-After, X-Hermes-Session-Key",
    "Access-Control-Max-Age": "600",
    "Vary": "Origin",
}
logger = logging.getLogger(__name__)


class ApiError(Exception):
    def __init__(self, status: int, message: str, code: str | None = None, param: str | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.code = code
        self.param = param

    def response(self) -> web.Response:
        kind = _TYPES.get(self.status, "invalid_request_error")
        error = {"message": str(self), "type": kind, "param": self.param, "code": self.code}
        headers = {"Retry-After": "1"} if self.status in (429, 503) else {}
        if self.status == 401:
            del error["param"]
            headers["WWW-Authenticate"] = "Bearer"
        return web.json_response({"error": error}, status=self.status, headers=headers)


def bad_field(name: str, problem: str, code: str | None = None) -> ApiError:
    return ApiError(400, f"'{name}' {problem}.", code, name)


def run_not_found(run_id: str) -> ApiError:
    return ApiError(404, f"Run not found: {run_id}", "run_not_found")


def guarded_application(api: ApiSettings) -> web.Application:
    def allowed_origin(request: web.Request) -> str:
        origin = request.headers.get("Origin", "")
        if origin and "*" in api.cors_origins:
            return "*"
        return origin if origin.lower() in api.cors_origins else ""

    @web.middleware
    async def admit(request: web.Request, handler: Handler) -> web.StreamResponse:
        if "Origin" in request.headers or request.method == "OPTIONS":
            if not allowed_origin(request):
                raise ApiError(403, "This origin is not in API_SERVER_CORS_ORIGINS.", "origin_not_allowed")
            if request.method == "OPTIONS":
                return web.Response()
        if request.path not in _OPEN_PATHS and not _holds_key(request, api.key):
            raise ApiError(401, "Invalid API key", "invalid_api_key")
        if (request.content_length or 0) > MAX_BODY_BYTES:
            raise _too_large()
        return await handler(request)

    # A signal and not a middleware, since a stream sends its headers before its handler returns.
    async def add_headers(request: web.Request, response: web.StreamResponse) -> None:
        response.headers["X-Content-Type-Options"] = "nosniff"
        if origin := allowed_origin(request):
            response.headers.update({**_CORS, "Access-Control-Allow-Origin": origin})

    application = web.Application(middlewares=[_errors_as_json, admit], client_max_size=MAX_BODY_BYTES)
    application.on_response_prepare.append(add_headers)
    return application


def _holds_key(request: web.Request, key: str) -> bool:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    given, wanted = (text.encode(errors="surrogateescape") for text in (token.strip(), key))
    return hmac.compare_digest(given, wanted) and scheme.lower() == "bearer"


def _too_large() -> ApiError:
    return ApiError(413, f"Request body too large: the limit is {MAX_BODY_BYTES:,} bytes.", "body_too_large")


@web.middleware
async def _errors_as_json(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except ApiError as error:
        return error.response()
    except web.HTTPRequestEntityTooLarge:
        return _too_large().response()
    except web.HTTPClientError as error:
        message = f"{error.reason}: {request.method} {request.path}. GET /openapi.json lists the routes."
        response = ApiError(error.status, message).response()
        response.headers.update({name: value for name, value in error.headers.items() if name == "Allow"})
        return response
    except UserError as error:
        return ApiError(500, str(error)).response()
    except Exception as error:
        logger.exception("%s %s crashed", request.method, request.path)
        return ApiError(500, f"hermes-tui failed: {error!r}. The details are in the log.").response()
