"""The sandbox's settings. Start-up reads these, and nothing else of this package."""

from dataclasses import dataclass
from pathlib import Path

from agent.settings import Settings


@dataclass(frozen=True)
class SandboxSettings:
    mechanism: str
    writable: tuple[str, ...]
    hidden: tuple[str, ...]
    allowed_hosts: tuple[str, ...]


def read_sandbox_settings(settings: Settings) -> SandboxSettings:
    section = settings.config.section("sandbox")
    choices = ("auto", "bubblewrap", "landlock", "seatbelt", "off")
    return SandboxSettings(
        settings.env.word("HERMES_TUI_SANDBOX", choices, section.word("mechanism", choices, "auto")),
        section.items("writable"),
        section.items("hidden"),
        section.items("allowed_hosts"),
    )


def user_home(settings: Settings) -> Path:
    return Path(settings.environ.get("HOME") or Path.home()).resolve()
