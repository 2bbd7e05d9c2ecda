"""The server's settings, under Hermes Agent's names.

`API_SERVER_ENABLED` is not read, since running `serve` is what enables the server.
"""

from dataclasses import dataclass, field

from agent.errors import UserError
from agent.settings import Settings

MIN_KEY_CHARACTERS = 16
DEFAULT_MODEL_NAME = "hermes-agent"


@dataclass(frozen=True)
class ApiSettings:
    key: str = field(repr=False)
    host: str
    port: int
    cors_origins: tuple[str, ...]
    model_name: str  # what clients call the configured model
    max_runs: int  # 0: no cap
    keep_seconds: float  # how long a finished run can be read
    keepalive_seconds: float = 30
    stalled_seconds: float = 300  # until a reader that takes nothing is dropped


def read_api_settings(settings: Settings, host: str = "", port: int | None = None) -> ApiSettings:
    """`host` and `port` are the flags."""
    env = settings.env
    config = settings.config.section("platforms").section("api_server").section("extra")
    limits = settings.config.section("gateway").section("api_server")
    key = env.text("API_SERVER_KEY", default=config.text("key"))
    if len(key) < MIN_KEY_CHARACTERS:
        problem = f"is shorter than {MIN_KEY_CHARACTERS} characters" if key else "is not set"
        raise UserError(
            f"API_SERVER_KEY {problem}. Whoever reaches this API can run commands as you, so it needs a strong key. "
            f"Make one with `openssl rand -hex 32`, and set it in the environment or in {settings.home.dotenv}."
        )
    if port is None:
        port = env.integer("API_SERVER_PORT", config.integer("port", 8642, maximum=65535), maximum=65535)
    origins = env.items("API_SERVER_CORS_ORIGINS") or config.items("cors_origins")
    return ApiSettings(
        key=key,
        host=host or env.text("API_SERVER_HOST", default=config.text("host", default="127.0.0.1")),
        port=port,
        cors_origins=tuple(origin.rstrip("/").lower() for origin in origins),
        model_name=env.text("API_SERVER_MODEL_NAME", default=config.text("model_name", default=DEFAULT_MODEL_NAME)),
        max_runs=limits.integer("max_concurrent_runs", 10),
        keep_seconds=limits.number("keep_seconds", 3600, minimum=0.01),
    )
