import asyncio
import re
import socket
import sqlite3

import psutil
from hypothesis import given, settings
from hypothesis import strategies as st

from hermes_tui.gateways.runs_api.archive import PAGE_BYTES, Archive, Feed, Record
from hermes_tui.gateways.runs_api.run import MAX_OUTPUT_CHARACTERS
from tests.support.model import Gate, call, say
from tests.support.runs_api import KEY, only, text
from tests.support.waiting import until


async def test_frames_have_an_id_and_no_event_line(api):
    response = await api.get(f"/v1/runs/{await api.start()}/events")
    assert response.headers["content-type"] == "text/event-stream"
    assert re.fullmatch(r"(id: \d+\ndata: \{.*\}\n\n)+: stream closed\n\n", response.text)


async def test_a_dropped_reader_resumes_and_gets_each_event_once(api, model):
    model.play(say("before ", gate := Gate(), "after"))
    run_id = await api.start()
    head = await api.events(run_id, until="message.delta")
    gate.open()
    tail = await api.events(run_id, after=head[-1]["id"])
    assert head + tail == await api.events(run_id)
    assert text(head + tail) == "before after"

    for last, status in ((tail[-1]["id"], 204), (tail[-1]["id"] + 1, 400), ("x", 400), (-1, 400)):
        assert (await api.get(f"/v1/runs/{run_id}/events", headers={"Last-Event-ID": str(last)})).status_code == status


async def test_early_and_late_readers_each_get_everything_of_a_long_run(api, model):
    words = "".join(f"{n} " for n in range(40_000))
    model.play(say(words[:200_000], gate := Gate(), words[200_000:], piece=1000))
    run_id = await api.start()
    readers = [asyncio.create_task(api.events(run_id)) for _ in range(2)]
    await until(gate.reached.is_set)
    readers.append(asyncio.create_task(api.events(run_id)))
    gate.open()
    seen = await asyncio.gather(*readers)
    await until(lambda: not api.runtime.conversations)
    assert seen == [await api.events(run_id)] * 3 and text(seen[0]) == words


async def test_an_idle_stream_is_kept_alive(serve, model):
    api = await serve(keepalive_seconds=0.01)
    model.play(say(Gate()))
    async with api.stream("GET", f"/v1/runs/{await api.start()}/events") as response:
        assert await anext(response.aiter_lines()) == ": keepalive"


async def test_a_reader_that_never_reads_holds_nothing_up_and_is_dropped(serve, model):
    api = await serve(stalled_seconds=1)
    model.play(say("🙂" * 400_000, piece=10_000))  # as JSON, more than the sockets' buffers hold
    run_id = await api.start()
    with socket.socket() as reader:
        reader.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        reader.connect((api.base_url.host, api.base_url.port))
        reader.send(f"GET /v1/runs/{run_id}/events HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {KEY}\r\n\r\n".encode())

        def is_served():
            return any(each.raddr == reader.getsockname() for each in psutil.Process().net_connections("tcp4"))

        await until(is_served)
        await until(lambda: model.requests and not api.runtime.conversations)
        await until(lambda: not is_served())
    assert (await api.status(run_id))["status"] == "completed"


async def test_a_flood_of_tool_output_is_cut(serve, model):
    api = await serve("approvals: {mode: auto}")
    model.play(call(("terminal", {"command": "seq 200000"})), say("Many."))
    output = "".join(event["delta"] for event in only(await api.run(), "tool.output"))
    assert 0 < len(output) <= MAX_OUTPUT_CHARACTERS


async def test_a_run_that_nobody_read_is_swept_with_its_key(serve):
    api = await serve("gateway: {api_server: {keep_seconds: 0.05}}")
    run_id = await api.start(headers={"Idempotency-Key": "k"})
    async with asyncio.timeout(45):
        while (await api.get(f"/v1/runs/{run_id}")).status_code != 404:
            await asyncio.sleep(0.02)
    assert (await api.get(f"/v1/runs/{run_id}/events")).status_code == 404
    assert await api.start(headers={"Idempotency-Key": "k"}) != run_id


async def test_sweeping_removes_the_events_too():
    archive = await Archive.open(keep_seconds=1)
    try:
        for run_id in ("old", "next"):
            await archive.add_page(run_id, 1, b"id: 1\ndata: {}\n\n")
            await archive.add_run(Record({"run_id": run_id, "session_id": "s", "updated_at": 0}, 1, ""), "", None)
        assert [(await archive.page_after(run_id, 0))[0] for run_id in ("old", "next")] == [0, 1]
    finally:
        await archive.close()


async def test_a_full_temporary_folder_loses_no_event(api, model, monkeypatch):
    async def full(*_):
        raise sqlite3.OperationalError("database or disk is full")

    monkeypatch.setattr(Archive, "add_page", full)
    model.play(say(words := "word " * 30_000, piece=10_000))
    run_id = await api.start()
    await api.events(run_id)
    await until(lambda: not api.runtime.conversations)
    assert text(await api.events(run_id)) == words


@settings(max_examples=25)
@given(st.lists(st.sampled_from(["a", "\nid: 2\n", "\n\n", "x" * PAGE_BYTES]), min_size=1, max_size=12))
def test_a_feed_reads_the_same_from_any_position(texts):
    async def check():
        archive = await Archive.open(60)
        try:
            events = Feed("run", archive)
            for each in texts:
                events.append({"delta": each})
                await events.spill()
            for start in range(len(texts)):
                position, ids = start, []
                while position < len(texts):
                    position, frames = await events.read(position)
                    ids += map(int, re.findall(rb"(?m)^id: (\d+)$", frames))
                assert ids == list(range(start + 1, len(texts) + 1))
        finally:
            await archive.close()

    asyncio.run(check())
