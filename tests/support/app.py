"""The real app, headless, driven by key presses and read from its screen."""

from contextlib import asynccontextmanager

from textual import events
from textual.keys import _character_to_key

from agent.messages import AssistantMessage
from agent.options import Options
from agent.runtime import Runtime
from agent.settings import load_settings
from hermes_tui.app import HermesApp
from hermes_tui.hosting.host import SessionHost
from hermes_tui.opening import Opening
from tests.support.waiting import until


class User:
    def __init__(self, app, pilot):
        self.app, self.pilot, self.chat = app, pilot, app.chat
        self.host = None  # the runtime at the other end of the socket, if the app has attached to one

    @property
    def conversation(self):
        """For setting scenes and checking what was stored. The screen itself has only a handle."""
        controller = self.chat.controller
        live = [*controller.runtime.conversations, *(self.host.conversations if self.host else ())]
        return next(each for each in live if each.id == controller.status.session_id)

    @property
    def text(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    def burst(self, keys):
        for key in keys:
            self.app.post_message(events.Key(_character_to_key(key), key) if len(key) == 1 else events.Key(key, None))

    def type(self, text):
        self.burst(text)

    async def press(self, *keys):
        self.burst(keys)
        await self.pilot.pause(0)
        order = self.app._key_order
        await self.wait(lambda: self.app._exit or not (order._waiting or order._released))

    async def submit(self, text):
        self.type(text)
        await self.press("enter")

    async def wait(self, condition):
        return await until(condition, lambda: self.text)

    async def see(self, *texts):
        await self.wait(lambda: all(text in self.text for text in texts))

    async def lose_sight_of(self, text):
        await self.wait(lambda: text not in self.text)

    async def turn(self, text, answer="ok"):
        before = self.conversation.history[-1:]
        await self.submit(text)

        def is_answered():
            last = self.conversation.history[-1:]
            is_new = last and isinstance(last[0], AssistantMessage) and not (before and last[0] is before[0])
            return is_new and not self.conversation.busy

        await self.wait(is_answered)
        await self.see(answer, "Ask anything")

    async def answer_approval(self, key):
        approval = await self.wait(lambda: self.chat.controller.dialogs.approval)
        await self.wait(lambda: approval.has_focus)
        await self.press(key)
        await self.wait(lambda: self.chat.controller.dialogs.approval is not approval)

    async def click_on(self, text):
        await self.see(text)
        y, line = next((y, line) for y, line in reversed(list(enumerate(self.text.split("\n")))) if text in line)
        await self.pilot.click(offset=(line.rindex(text), y))

    async def drag_over(self, text):
        y, line = next((y, line) for y, line in enumerate(self.text.split("\n")) if text in line)
        end = (line.index(text) + len(text) - 1, y)
        await self.pilot.mouse_down(offset=(line.index(text), y))
        await self.pilot.hover(offset=end)
        await self.pilot.mouse_up(offset=end)


@asynccontextmanager
async def starting_app(environ, project, size=(120, 36), mode=None, **opening):
    """The app from its first paint, when it may have no conversation yet."""
    app = HermesApp(load_settings(environ, mode=mode), Opening(Options(project), **opening))
    async with app.run_test(size=size, notifications=True) as pilot:
        yield User(app, pilot)
    assert not app.failure


@asynccontextmanager
async def running_app(*arguments, **options):
    async with starting_app(*arguments, **options) as user:
        await until(lambda: user.app.failure or (user.chat.controller and user.chat.controller.commands))
        assert not user.app.failure
        yield user


@asynccontextmanager
async def attached_app(environ, project, size=(120, 36), mode=None, prompt="", **opening):
    """The same, with the session in a runtime of its own, which the app reaches only through the real socket."""
    async with Runtime(load_settings(environ, mode=mode)) as host, SessionHost(host):
        conversation = await Opening(Options(project), **opening).open(host)
        async with running_app(environ, project, size, mode, prompt=prompt, attach=conversation.id) as user:
            user.host = host
            yield user
