"""The proxy and the loopback. Every address here belongs to a server that the test has started."""

import asyncio
import base64
import socket

import psutil
import pytest

from agent.sandbox.gate import Gate
from agent.sandbox.proxy import is_link_local
from tests.conftest import PYTHON
from tests.support.hooks import deciding, on
from tests.support.model import call
from tests.support.waiting import until

CURL = "curl -fsS"


@pytest.fixture
def outside(site):
    """A server on this machine's network address, which stands for another host."""
    found = [each.address for card in psutil.net_if_addrs().values() for each in card if each.family == socket.AF_INET]
    if not (addresses := [address for address in found if not address.startswith(("127.", "169.254."))]):
        pytest.skip("this machine has only a loopback")
    return site(address=addresses[0])


async def test_the_only_way_out_is_the_proxy(box, outside):
    await box.start()
    address = outside.server_address[0]
    with socket.socket(type=socket.SOCK_DGRAM) as inbox:
        inbox.bind((address, 0))
        command = f"echo confined >/dev/udp/{address}/{inbox.getsockname()[1]}; {CURL} --noproxy '*' {outside.url}"
        assert (await box.run(command))["exit_code"] and not outside.requests and not box.asked
        assert (await box.unconfined(command.replace("confined", "free")))["output"] == "hello"
        assert inbox.recv(100) == b"free\n"
    box.choices = ["once"]
    assert await box.output(f"{CURL} {outside.url}; {CURL} --proxytunnel {outside.url}") == "hellohello"
    assert box.asked == [address]


async def test_a_new_host_is_asked_about_once_and_reached_through_the_users_proxy(box, site):
    proxy = site()
    theirs = {"http_proxy": proxy.url.replace("://", "://me:p%40ss@"), "PIP_INDEX_URL": "http://u:p@mirror.test/simple"}
    await box.start({"sandbox": {"allowed_hosts": ["*.listed.test"]}}, env=theirs)
    result = await box.run(f"{CURL} http://refused.test; {CURL} http://refused.test/again")
    assert "refused.test" in result["sandbox"] and not proxy.requests
    box.choices = ["once", "session"]
    await box.output(f"{CURL} http://kept.test & {CURL} http://kept.test & wait; {CURL} http://today.test")
    await box.output(f"{CURL} http://today.test http://a.listed.test http://mirror.test")
    assert box.asked == ["refused.test", "kept.test", "today.test"]
    assert proxy.requests[0][1]["Proxy-Authorization"] == f"Basic {base64.b64encode(b'me:p@ss').decode()}"
    assert "@" not in await box.output("echo $http_proxy $PIP_INDEX_URL")

    await box.start(env=theirs | {"https_proxy": proxy.url})
    assert await box.output(f"{CURL} --proxytunnel http://kept.test") == "hello"
    await box.run(f"{CURL} http://today.test")
    assert box.asked[3:] == ["today.test"]

    await (policy := box.conversation.approvals.policy).remember(["network: *.wide.test"], forever=True)
    await box.output(f"{CURL} http://kept.test http://a.wide.test")
    await policy.forget(["network: kept.test"])
    await box.run(f"{CURL} http://kept.test")
    assert box.asked[4:] == ["kept.test"]


async def test_a_second_request_cannot_ride_on_an_allowed_connection(box, site):
    proxy = site()
    await box.start({"sandbox": {"allowed_hosts": "ok.test"}}, env={"http_proxy": proxy.url})
    send = "exec 3<>/dev/tcp/127.0.0.1/${{http_proxy##*:}}; env printf '{}' >&3; cat <&3"  # in one write
    both = r"GET http://ok.test/ HTTP/1.1\r\nHost: other.test\r\n\r\nGET http://other.test/ HTTP/1.1\r\n\r\n"
    assert (await box.run(send.format(both)))["output"].endswith("hello")
    assert [(line, head["Host"]) for line, head in proxy.requests] == [("GET http://ok.test/ HTTP/1.1", "ok.test")]
    assert "400 Bad Request" in (await box.run(send.format(r"nonsense\r\n\r\n")))["output"]


async def test_a_service_on_the_hosts_loopback_is_asked_about_by_port(box, site, monkeypatch):
    await box.start({"sandbox": {"allowed_hosts": ["rebound.test"]}})
    allowed, refused = site(), site()
    box.choices = ["session"]
    assert await box.output(f"{CURL} {allowed.url} http://localhost:{allowed.port}") == "hellohello"
    look_up = socket.getaddrinfo
    monkeypatch.setattr(
        socket, "getaddrinfo", lambda host, *more: look_up(host.replace("rebound.test", "127.0.0.1"), *more)
    )
    for road in (refused.url, f"--noproxy '' {refused.url}", f"http://rebound.test:{refused.port}"):
        assert f"localhost:{refused.port}" in (await box.run(f"{CURL} {road}"))["sandbox"]
    assert box.asked == [f"localhost:{allowed.port}", *[f"localhost:{refused.port}"] * 3] and not refused.requests


@pytest.mark.parametrize("background", [True, False])
async def test_a_dev_server_is_fetched_by_the_next_call_and_by_the_users_browser(box, project, background):
    (project / "serve.py").write_text(
        "import http.server as h, os\ns = h.HTTPServer(('127.0.0.1', 0), h.SimpleHTTPRequestHandler)\n"
        "print(s.server_port, file=open('new', 'w'), flush=True); os.rename('new', 'port'); s.serve_forever()"
    )
    await box.start()
    await box.output(f"{PYTHON} serve.py {'' if background else '>/dev/null 2>&1 &'}", background=background)
    await until((project / "port").exists)
    port = int((project / "port").read_text())
    assert "def add" in await box.output(f"{CURL} localhost:{port}/calc.py") and not box.asked
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    writer.write(b"GET /calc.py HTTP/1.0\r\n\r\n")
    assert b"def add" in await reader.read()
    writer.close()


async def test_an_interruption_withdraws_the_question(box, site, model):
    conversation, service = await box.start(), site()
    model.play(call(("terminal", {"command": f"{CURL} {service.url}"})))
    conversation.queue("go")
    await until(lambda: conversation.approvals.pending)
    conversation.interrupt()
    await until(lambda: not conversation.busy and not conversation.approvals.pending)
    assert not service.requests


@pytest.mark.parametrize(
    ("entry", "host", "port", "listed"),
    [
        ("Example.com", "example.com.", 443, True),
        ("https://example.com/simple", "example.com", 443, True),
        ("*.example.com", "a.b.example.com", 80, True),
        ("*.example.com", "badexample.com", 80, False),
        ("example.com:8443", "example.com", 443, False),
        ("127.0.0.1:5432", "::1", 5432, True),
        ("localhost:5432", "localhost", 5433, False),
    ],
)
def test_allowed_hosts(entry, host, port, listed):
    assert Gate([entry]).is_listed(host, port) == listed


def test_link_local_addresses_are_known_in_every_spelling():
    assert all(map(is_link_local, ["169.254.0.7", "::ffff:169.254.0.7", "fe80::1%eth0"])) and not is_link_local(
        "10.0.0.1"
    )


@pytest.mark.parametrize("mechanism", ["bubblewrap"])
async def test_a_hook_that_allows_some_code_has_not_allowed_what_the_sandbox_asks_about(box, site, project):
    await box.start({"hooks": on("PreToolUse", deciding("allow"))})
    service = site()
    await box.use("execute_code", code=f"import os; os.system('{CURL} {service.url}')")
    assert box.asked == [f"localhost:{service.port}"] and not service.requests
    await box.run("echo {} >.mcp.json")
    assert len(box.asked) == 2 and not (project / ".mcp.json").exists()
