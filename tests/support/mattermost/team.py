"""A team with three people and the bot, on the stand-in or on a real server.

HERMES_TUI_TEST_MATTERMOST="URL TEAM_ID BOT_TOKEN TOKEN TOKEN TOKEN" names a real server.
HERMES_TUI_TEST_COMMAND=1 runs the bot as the real command, which is slower than running it in this process.
"""

import asyncio
import logging
import os
import sqlite3
import sys
from contextlib import AsyncExitStack, asynccontextmanager, closing
from pathlib import Path

from agent.options import Options
from agent.runtime import Runtime
from agent.settings import load_settings
from hermes_tui.gateways.mattermost.bot import serve
from hermes_tui.gateways.mattermost.settings import read_bot_settings
from tests.support.mattermost.people import Person, until
from tests.support.mattermost.server import StandIn

REAL_SERVER = os.environ.get("HERMES_TUI_TEST_MATTERMOST", "").split()
AS_COMMAND = bool(os.environ.get("HERMES_TUI_TEST_COMMAND"))
COMMAND = str(Path(sys.executable).with_name("hermes-tui"))


class Team:
    """Alice and Bob may use the bot, and Eve may not. What the bot sends is observed through Alice's socket."""

    def __init__(self, server, team_id, people, environ, project):
        self.server, self.id, self.project = server, team_id, project
        self.bot, self.alice, self.bob, self.eve = people
        self.mention = f"@{self.bot.name}"
        self.channel = ""
        self.environ = environ | {
            "MATTERMOST_URL": self.bot.url,
            "MATTERMOST_TOKEN": self.bot.token,
            "MATTERMOST_ALLOWED_USERS": f"{self.alice.id}, {self.bob.id}",
            "MATTERMOST_REPLY_MODE": "thread",
        }
        self.log = []
        self.process = self._task = None

    async def new_channel(self):
        return await self.alice.create_channel(self.id, self.bot, self.bob, self.eve)

    async def start(self, as_command=AS_COMMAND, **settings):
        """Each keyword is a `MATTERMOST_*` variable, which also holds for later starts."""
        self.environ |= {f"MATTERMOST_{name.upper()}": str(value) for name, value in settings.items()}
        self.log = []
        self._task = asyncio.create_task(self._run_command() if as_command else self._run_here())
        await until(lambda: self._task.done() or any("Connected" in line for line in self.log))
        assert not self._task.done(), (self._task.result(), self.log)

    async def stop(self, kill=False):
        if self.process and self.process.returncode is None:
            self.process.kill() if kill else self.process.terminate()
        elif self._task:
            self._task.cancel()
        if task := self._task:
            self._task = None
            await asyncio.wait([task])
            assert task.cancelled() or task.result() == (-9 if kill else 0), self.log
        self.process = None
        assert not any("Traceback" in line for line in self.log), self.log

    async def _run_command(self):
        pipes = {"stdin": asyncio.subprocess.DEVNULL, "stderr": asyncio.subprocess.PIPE}
        process = await asyncio.create_subprocess_exec(
            COMMAND, "mattermost", env=self.environ, cwd=self.project, **pipes
        )
        self.process = process
        async for line in process.stderr:
            self.log.append(line.decode())
        return await process.wait()

    async def _run_here(self):
        logger, handler = logging.getLogger("hermes_tui.gateways.mattermost"), logging.Handler()
        handler.emit = lambda record: self.log.append(handler.format(record))
        logger.setLevel(logging.INFO)
        logger.addHandler(handler)
        try:
            async with Runtime(settings := load_settings(self.environ)) as runtime:
                await serve(runtime, read_bot_settings(settings), Options(self.project))
        finally:
            logger.removeHandler(handler)

    def rows(self, sql, *values):
        with closing(sqlite3.connect(Path(self.environ["HERMES_TUI_HOME"], "sessions.db"), timeout=30)) as database:
            return database.execute(sql, values).fetchall()

    def stored(self):
        return [content for (content,) in self.rows("SELECT content FROM room_posts ORDER BY created_at, revision")]

    def sent(self, kind=None):
        posts = [post for post in self.alice.heard("posted", "post") if post["user_id"] == self.bot.id]
        return [post for post in posts if kind in (None, post["props"].get("hermes_kind"))]

    def typed_under(self):
        return {data["parent_id"] for data in self.alice.heard("typing") if data["user_id"] == self.bot.id}

    async def next(self, kind="answer", after=0):
        """The bot's post of a kind, once it has made more than `after` of them."""
        return (await until(lambda: self.sent(kind)[after:]))[0]

    async def ask(self, text, channel=None, kind="answer", who=None, **options):
        """Say something, and give that post and the bot's reply."""
        before = len(self.sent(kind))
        post = await (who or self.alice).say(channel or self.channel, text, **options)
        return post, await self.next(kind, before)

    async def settle(self):
        """Wait until the bot has heard every post so far and owes nothing, and Alice has seen all that it sent."""
        owing = "SELECT 1 FROM room_calls UNION SELECT 1 FROM room_outbox"
        heard = await self._mark()
        await until(lambda: self.rows("SELECT 1 FROM room_heard WHERE post_id = ?", heard) and not self.rows(owing))
        seen = await self._mark()
        await until(lambda: any(post["id"] == seen for post in self.alice.heard("posted", "post")))

    async def _mark(self):
        """A post of a type that the bot neither answers nor stores."""
        return (await self.alice.say(self.channel, "mark", type="custom_mark"))["id"]


@asynccontextmanager
async def assembled(environ, project, real=REAL_SERVER):
    async with AsyncExitStack() as stack:
        if real:
            server, (url, team_id, *tokens) = None, real
        else:
            server = await stack.enter_async_context(StandIn("/chat"))
            url, team_id = server.url, server.world.team_id
            tokens = [server.world.add_user(name, name == "hermes") for name in ("hermes", "alice", "bob", "eve")]
        people = [await stack.enter_async_context(Person(url, token)) for token in tokens]
        team = Team(server, team_id, people, environ, project)
        team.channel = await team.new_channel()
        await team.alice.listen()
        stack.push_async_callback(team.stop)
        yield team
