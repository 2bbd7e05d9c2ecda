"""Refusals, in the shape of OpenAI's errors."""

from aiohttp import web

_TYPES = {429: "rate_limit_error", 500: "server_error", 502: "server_error"}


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
