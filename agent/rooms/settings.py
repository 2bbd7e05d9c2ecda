"""The chat settings that the core needs, in whichever process holds a chat's session."""

from collections.abc import Mapping
from dataclasses import dataclass

from agent.configuration.config import Section
from agent.settings import Settings


@dataclass(frozen=True)
class RoomSettings:
    ambient_channels: frozenset[str]
    ambient_tokens: int
    retention_days: float
    channel_prompts: Mapping[str, str]


def find_setting(settings: Settings, *names: str) -> tuple[Section, str]:
    """Where a setting is: in a `MATTERMOST_*` variable, or else under `mattermost:`. Further names are aliases."""
    block = settings.config.section("mattermost")
    places = [(settings.env, f"MATTERMOST_{name.upper()}") for name in names] + [(block, name) for name in names]
    return next(((section, key) for section, key in places if section.get(key) is not None), places[0])


def read_room_settings(settings: Settings) -> RoomSettings:
    channels = Section.items(*find_setting(settings, "ambient_channels", "silent_session_channels"))
    prompts = settings.config.section("mattermost").section("channel_prompts").texts()
    return RoomSettings(
        ambient_channels=frozenset(map(str.lower, channels)),
        ambient_tokens=Section.integer(*find_setting(settings, "ambient_tokens"), 4000),
        retention_days=Section.number(*find_setting(settings, "ambient_retention_days"), 30, 0.001, 36_500),
        channel_prompts={channel.lower(): prompt for channel, prompt in prompts.items()},
    )
