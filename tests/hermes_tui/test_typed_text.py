"""One table of typed text, against every front end."""

import asyncio
from contextlib import asynccontextmanager
from typing import NamedTuple

import pytest

from agent.errors import UsageError
from agent.options import Options
from agent.runtime import Runtime
from agent.settings import load_settings
from hermes_tui.gateways import headless
from hermes_tui.gateways.runs_api.server import serving
from hermes_tui.gateways.runs_api.settings import read_api_settings
from hermes_tui.opening import Opening
from tests.support.app import running_app
from tests.support.editor import editor_on_agent
from tests.support.learning import put
from tests.support.mattermost.team import assembled
from tests.support.runs_api import KEY, RunsClient
from tests.support.waiting import until


class Case(NamedTuple):
    typed: str
    sent: str = ""  # the model gets this
    shown: str = ""  # or else the user sees this, and the model gets nothing
    attached: bool = False  # notes.txt
    plain_in: tuple = ()  # the front ends in which it is an ordinary message


CASES = [
    Case("hello", sent="hello"),
    Case("/tmp is full, why?", sent="tmp is full, why?"),
    Case("/etc/hosts is odd", sent="etc/hosts is odd"),
    Case("read @notes.txt", sent="read @notes.txt", attached=True),
    Case("/queue read @notes.txt", sent="read @notes.txt", attached=True),
    Case("/release with @notes.txt", sent="Tag the commit.", attached=True),
    Case("/TITLE Birds", shown="Title: Birds"),
    Case("/compcat", shown="compact?"),
    Case("/comapct keep the tests", shown="comapct."),
    Case("/healthz returns 500", shown="no /healthz", plain_in=("headless", "editor")),
    Case("!echo $((6 * 7))", shown="42", plain_in=("headless", "editor")),
]
ATTACH_FILES = ("app", "headless", "editor")  # their user sits at this machine


@asynccontextmanager
async def app(environ, project, capsys):
    async with running_app(environ, project) as user:

        async def type_in(text):
            await until(lambda: not user.conversation.busy)
            user.chat.submitted.put_nowait(text)

        yield type_in, lambda: user.text


@asynccontextmanager
async def one_shot(environ, project, capsys):
    shown = []

    async def type_in(text):
        try:
            await headless._run(load_settings(environ), Opening(Options(project), text), "", as_json=False)
        except UsageError as error:
            shown.append(str(error))
        shown.append(capsys.readouterr().out)

    yield type_in, lambda: "".join(shown)


@asynccontextmanager
async def editor(environ, project, capsys):
    async with editor_on_agent(environ, project) as editor:
        await editor.new()
        yield editor.prompt, editor.text


@asynccontextmanager
async def chat(environ, project, capsys):
    async with assembled(environ, project, real=None) as team:
        await team.start()
        channel = await team.alice.direct_channel(team.bot)

        async def type_in(text):
            is_command = text.startswith("/") and not text.startswith(("/tmp", "/etc"))
            # A client swallows a slash that comes first, so commands start with `!`, and a path with a space.
            await team.alice.say(channel, "!" + text[1:] if is_command else f" {text}")
            await team.settle()

        yield type_in, lambda: "".join(post["message"] for post in team.sent())


@asynccontextmanager
async def api(environ, project, capsys):
    settings = load_settings(environ | {"API_SERVER_KEY": KEY})
    async with (
        Runtime(settings) as runtime,
        serving(runtime, Options(project), read_api_settings(settings, port=0)) as url,
        RunsClient(url) as client,
    ):
        yield client.run, str


FRONT_ENDS = {"app": app, "headless": one_shot, "editor": editor, "chat": chat, "api": api}


@pytest.mark.parametrize("name", FRONT_ENDS)
async def test_typed_text_means_the_same_everywhere(name, environ, home, project, model, capsys):
    put(project / "notes.txt", "marmalade")
    put(home / "skills/release/SKILL.md", "---\nname: release\ndescription: Releasing\n---\nTag the commit.")
    put(home / "config.yaml", "auxiliary: {background_review: {enabled: false}}")
    async with FRONT_ENDS[name](environ, project, capsys) as (type_in, shown):
        for case in CASES:
            if name == "api" or name in case.plain_in:  # a program's input is never a command
                case = Case(case.typed, sent=case.typed[1:])
            elif name == "chat" and case.typed.startswith("!"):
                case = Case(case.typed, shown="There is no")
            before = len(model.requests)
            await asyncio.wait_for(type_in(case.typed), 45)
            if case.shown:
                await until(lambda case=case: case.shown in shown(), shown)
                assert len(model.requests) == before, case
            else:
                [request] = await until(lambda before=before: model.requests[before:], case.__repr__)
                assert case.sent in request.last, case
                assert ("marmalade" in request.last) == (case.attached and name in ATTACH_FILES), case
