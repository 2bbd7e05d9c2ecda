"""Whether the address and the token work: checked when the bot starts, and by `doctor`."""

from agent.common.text import one_line
from agent.errors import UserError
from agent.messages import Json
from agent.settings import Settings
from hermes_tui.gateways.mattermost.client import Client
from hermes_tui.gateways.mattermost.settings import read_bot_settings
from hermes_tui.gateways.mattermost.transport import ApiError, Transport


async def sign_in(client: Client, url: str) -> Json:
    """The bot's own user record. The socket cannot test a token: it accepts a bad one, and closes later."""
    advice = "Set MATTERMOST_URL to the address that you open in a browser, without a team or a channel."
    try:
        me = await client.user("me", attempts=2)
    except ApiError as error:
        if error.status == 401:
            raise UserError(
                f"{url} refused the token: {error}. Set MATTERMOST_TOKEN to the bot's access token "
                "(not the token's id), and check that the bot is enabled."
            ) from error
        problem = f"Cannot reach Mattermost at {url}" if error.passing else f"{url} is not a Mattermost server"
        raise UserError(f"{problem}: {error}. {advice}") from error
    if not isinstance(me, dict) or not {"id", "username"} <= me.keys():
        raise UserError(f"{url} is not a Mattermost server: its answer names no user. {advice}")
    return me


async def check(settings: Settings) -> str:
    """A line about the account. Raises `UserError` for a wrong address or token."""
    bot = read_bot_settings(settings)
    transport = Transport(bot)
    async with transport.session:
        me = await sign_in(Client(transport), bot.url)
    return " ".join([f"Signed in to {bot.url} as @{one_line(me['username'])}.", *bot.warnings()])
