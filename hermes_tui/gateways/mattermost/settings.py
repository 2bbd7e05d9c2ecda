"""The bot's settings.

Hermes Agent's `MATTERMOST_HOME_CHANNEL` is not used, and the proxy cannot be a SOCKS one.
"""

import re
import time
from dataclasses import dataclass, field
from functools import partial

from agent.configuration.config import Section
from agent.errors import UserError
from agent.rooms.settings import RoomSettings, find_setting, read_room_settings
from agent.settings import Settings


@dataclass(frozen=True)
class BotSettings:
    url: str
    token: str = field(repr=False)
    proxy: str = field(repr=False)
    allowed_users: frozenset[str]
    allow_all_users: bool
    allowed_channels: frozenset[str]
    free_response_channels: frozenset[str]
    rooms: RoomSettings
    trigger_webhooks: frozenset[str]  # an owner's id, or `id:title` for one of that owner's webhooks
    require_mention: bool
    threaded: bool
    show_reasoning: bool
    link_previews: bool
    max_parallel: int
    catch_up_minutes: float
    progress_seconds: float
    account_check_seconds: float
    max_file_bytes: int

    @property
    def oldest_answered(self) -> float:
        """A post that the bot missed gets no answer if it was made before this time."""
        return time.time() - 60 * self.catch_up_minutes

    def allows_user(self, user_id: str) -> bool:
        return self.allow_all_users or user_id in self.allowed_users

    def allows_channel(self, channel_id: str, *, direct: bool) -> bool:
        return direct or not self.allowed_channels or channel_id in self.allowed_channels

    def check_file_size(self, size: int) -> None:
        if size > self.max_file_bytes:
            raise UserError(f"it is over the limit of {self.max_file_bytes / 2**20:g} MB")

    def warnings(self) -> list[str]:
        """What is valid, but most likely not what the operator meant."""
        found = []
        if not (self.allowed_users or self.allow_all_users):
            found.append("Nobody may use the bot yet. Set MATTERMOST_ALLOWED_USERS or MATTERMOST_ALLOW_ALL_USERS.")
        listened = self.free_response_channels | self.rooms.ambient_channels
        owners = {entry.partition(":")[0] for entry in self.trigger_webhooks}
        for entry in sorted(self.allowed_users | self.allowed_channels | listened | owners):
            if not re.fullmatch("[a-z0-9]{26}", entry):
                found.append(f"{entry!r} is not a Mattermost id. Lists take the 26-character ids, not names.")
        if self.allowed_channels and (shut_out := listened - self.allowed_channels):
            found.append(f"MATTERMOST_ALLOWED_CHANNELS leaves out {', '.join(sorted(shut_out))}. Add what is missing.")
        return found


def read_bot_settings(settings: Settings) -> BotSettings:
    place = partial(find_setting, settings)

    def ids(name: str) -> frozenset[str]:
        return frozenset(item.lower() for item in Section.items(*place(name)))

    return BotSettings(
        url=_url(*place("url")),
        token=_token(*place("token")),
        proxy=_address(*place("proxy")),
        allowed_users=ids("allowed_users"),
        allow_all_users=Section.flag(*place("allow_all_users"), default=False),
        allowed_channels=ids("allowed_channels"),
        free_response_channels=ids("free_response_channels"),
        rooms=read_room_settings(settings),
        trigger_webhooks=ids("trigger_webhooks"),
        require_mention=Section.flag(*place("require_mention"), default=True),
        threaded=Section.word(*place("reply_mode"), ("thread", "off"), "off") == "thread",
        show_reasoning=Section.flag(
            *place("show_reasoning"), settings.config.section("display").flag("show_reasoning", default=False)
        ),
        link_previews=Section.flag(*place("link_previews"), default=False),
        max_parallel=Section.integer(*place("max_parallel"), 8, minimum=1),
        catch_up_minutes=Section.number(*place("catch_up_minutes"), 60),
        progress_seconds=Section.number(*place("progress_seconds"), 2, minimum=0.05),
        account_check_seconds=Section.number(*place("account_check_seconds"), 10, minimum=0.05),
        max_file_bytes=int(Section.number(*place("max_file_mb"), 25) * 2**20),
    )


def _address(section: Section, key: str) -> str:
    """What else may be wrong with it shows when the bot signs in."""
    if (address := section.text(key)) and not re.fullmatch(r"https?://[^\s/]\S*", address, re.IGNORECASE):
        raise section.error(key, "must be an address that begins with http:// or https://")
    return address


def _url(section: Section, key: str) -> str:
    if not (url := _address(section, key)):
        raise UserError("MATTERMOST_URL is not set. Set it to the server's address, such as https://chat.example.com.")
    if any(sign in url for sign in "@?#"):
        raise section.error(key, "must be the server's plain address, with no user name, query or fragment")
    return url.rstrip("/").removesuffix("/api/v4")


def _token(section: Section, key: str) -> str:
    if not (token := section.text(key)):
        raise UserError("MATTERMOST_TOKEN is not set. Create a bot account under Integrations and use its token.")
    if not re.fullmatch("[!-~]+", token):
        raise section.error(key, "holds a space or a character that no token has. Copy the token again")
    return token
