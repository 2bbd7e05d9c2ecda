import asyncio
import re
import signal

import psutil

from agent.options import Options
from tests.support.model import call
from tests.support.runs_api import KEY, RunsClient, only
from tests.support.waiting import until


def test_it_does_not_start_without_a_key(cli):
    result = cli("serve", "--port", "0")
    assert (result.returncode, result.stdout) == (1, "") and "API_SERVER_KEY is not set" in result.stderr


async def test_sigterm_ends_each_run_and_leaves_its_session_resumable(cli, model, runtime, project):
    model.play(call(("terminal", {"command": 'echo "$$ key=$API_SERVER_KEY"; exec sleep 600'})))
    server = cli.start("serve", "--port", "0", "--yolo", env={"API_SERVER_KEY": KEY})
    url = re.search(r"http://\S+", await asyncio.to_thread(server.stderr.readline))[0]
    async with RunsClient(url) as api:
        running, queued = [await api.start(session_id="s") for _ in range(2)]
        child, key = only(await api.events(running, until="tool.output"), "tool.output")[0]["delta"].split()
        assert key == "key="
        async with (
            api.stream("GET", f"/v1/runs/{running}/events") as first,
            api.stream("GET", f"/v1/runs/{queued}/events") as second,
        ):
            server.send_signal(signal.SIGTERM)
            for response in (first, second):
                assert re.search(rb'"run.cancelled".*\n\n: stream closed\n\n$', await response.aread())
    assert await asyncio.to_thread(server.communicate) == ("", "") and server.returncode == 0
    await until(lambda: not psutil.pid_exists(int(child)))

    conversation = await runtime.resume("s", Options(project))
    assert (await conversation.ask("go on")).output == "ok"
