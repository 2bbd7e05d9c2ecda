import pytest

from agent.settings import load_settings
from hermes_tui.gateways.mattermost.settings import read_bot_settings

A, B = "a" * 26, "b" * 26
CONFIG = f"""mattermost:
  url: https://chat.example.com/team-chat/
  token: secret
  reply_mode: off
  require_mention: false
  ambient_channels: [{A}]

  free_response_channels: {A}, {B.upper()},
"""


@pytest.mark.parametrize(
    "saved", [CONFIG, "\ufeff" + CONFIG.replace("\n", "\r\n"), CONFIG.replace("ambient", "AMBIENT")]
)
def test_the_block_is_read_as_people_save_it(home, environ, saved):
    (home / "config.yaml").write_bytes(saved.encode())
    bot = read_bot_settings(load_settings(environ))
    assert (bot.url, bot.threaded, bot.require_mention) == ("https://chat.example.com/team-chat", False, False)
    assert (bot.rooms.ambient_channels, bot.free_response_channels) == ({A}, {A, B})
    assert "secret" not in repr(bot)


def test_variables_win_and_names_are_pointed_out(home, environ):
    (home / "config.yaml").write_text(CONFIG)
    (home / ".env").write_text(f"MATTERMOST_SILENT_SESSION_CHANNELS={B}\nMATTERMOST_REPLY_MODE=Thread\n")
    bot = read_bot_settings(load_settings(environ | {"MATTERMOST_ALLOWED_USERS": "@alice"}))
    assert (bot.rooms.ambient_channels, bot.threaded) == ({B}, True)
    assert bot.warnings() == ["'@alice' is not a Mattermost id. Lists take the 26-character ids, not names."]
