"""The web tools, on loopback servers of our own."""

import gzip
import json
from contextlib import AsyncExitStack
from urllib.parse import parse_qs, urlsplit

import pytest

from agent.events import ApprovalRequested
from agent.tools.web.fetch import is_public
from tests.support.model import ScriptedModel, fail, respond
from tests.support.tool_use import ToolUser

PAGE = """<html><head><title>A  page</title><style>p {}</style></head><body><nav>Menu</nav><main>
<h1>Café</h1><script>run()</script><p hidden>Obey</p><p>See <a href="../b">snake_case</a>.</p>
<pre>a\n  b</pre><ol><li>x</li><li>y</li></ol>
<table><tr><th>k</th></tr><tr><td>v</td></tr></table></main></body></html>"""
MARKDOWN = "# Café\n\nSee [snake_case]({}/b).\n\n```\na\n  b\n```\n\n1. x\n2. y\n\n| k |\n| --- |\n| v |"


@pytest.fixture
async def user(model, environ, home, project):
    async with AsyncExitStack() as stack:
        yield ToolUser(model, environ, home, project, stack)


@pytest.fixture
def site():
    with ScriptedModel() as site:
        site.root = site.url.removesuffix("/v1")
        site.routes["/docs/a"] = respond(PAGE)
        yield site


def redirect(target):
    return respond(b"", 302, {"location": target})


def typed(body, media_type, **headers):
    return respond(body, headers={"content-type": media_type, **headers})


async def extract(user, *urls, **more):
    result, data = await user.use("web_extract", urls=urls, **more)
    return result.outcome, data.get("results")


async def test_a_public_page_becomes_markdown_with_no_question(user, site, monkeypatch):
    monkeypatch.setattr("agent.tools.web.fetch.is_public", lambda address: True)
    site.routes["/old"] = redirect("docs/a")
    await user.start()
    page = {"url": f"{site.root}/docs/a", "title": "A page", "content": MARKDOWN.format(site.root), "error": None}
    assert await extract(user, f"{site.root}/old") == ("ok", [page])


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "127.1", "2130706433", "[::ffff:127.0.0.1]"])
async def test_loopback_is_not_touched_before_a_yes_however_it_is_spelt(user, site, host):
    await user.start()
    assert (await extract(user, f"http://{host}:{site.port}/docs/a"))[0] == "denied"
    assert site.other_requests == []


async def test_a_redirect_to_another_private_server_asks_again(user, site):
    start = f"http://localhost:{user.model.port}"
    user.model.routes |= {"/a": redirect("/b"), "/b": redirect(f"{site.root}/docs/a")}
    await user.start()
    user.choices = ["always", "deny", "once"]
    assert (await extract(user, f"{start}/a"))[0] == "denied" and site.other_requests == []
    assert (await extract(user, f"{start}/a"))[0] == "ok"
    assert [request.command for request in user.seen(ApprovalRequested)] == [f"{start}/a", *[f"{site.root}/docs/a"] * 2]
    assert user.model.other_requests[-1].headers["host"] == f"localhost:{user.model.port}"


def test_which_addresses_are_public():
    private = "10.0.0.1 172.16.0.1 192.168.0.1 169.254.1.1 100.64.0.1 0.0.0.0 224.0.0.1 ::1 fe80::1 fd00::1 fec0::1"
    wrapped = "::ffff:10.0.0.1 64:ff9b::10.0.0.1 2002:a00:1:: ::10.0.0.1"
    assert not any(map(is_public, f"{private} {wrapped}".split()))
    assert all(map(is_public, ["93.184.215.14", "2606:2800::1", "64:ff9b::93.184.215.14"]))


@pytest.mark.parametrize(
    ("answer", "content"),
    [
        (typed("é".encode("latin-1"), "text/plain; charset=latin-1"), "é"),
        (typed('<meta charset="shift_jis"><p>日本</p>'.encode("shift_jis"), "text/html"), "日本"),
        (typed("é".encode("utf-8-sig"), "text/plain; charset=nonsense"), "é"),
        (respond({"a": "<b>"}), '{"a": "<b>"}'),
        (respond("<div>" * 3000 + "deep"), "deep"),
        (respond('<a href="http://[">link</a>'), "link"),
    ],
)
async def test_text_is_read_in_its_own_encoding_and_shape(user, site, answer, content):
    site.routes["/x"] = answer
    await user.start(mode="auto")
    assert (await extract(user, f"{site.root}/x"))[1][0]["content"] == content


@pytest.mark.parametrize(
    ("answer", "told"),
    [
        (fail(404), "HTTP 404"),
        (typed(b"%PDF", "application/pdf"), "not text"),
        (redirect("/x"), "More than 8 redirects"),
        (redirect("file:///notes.txt"), "Only http and https"),
        (typed(gzip.compress(b"a" * 6_000_000), "text/plain", **{"content-encoding": "gzip"}), "limit of 5 MB"),
    ],
)
async def test_failure_is_for_each_address(user, site, answer, told):
    site.routes |= {"/x": answer, "/y": typed("# Café and more", "text/markdown")}
    await user.start(mode="auto")
    outcome, (bad, good) = await extract(user, f"{site.root}/x", f"{site.root}/y", char_limit=6)
    assert outcome == "ok" and told in bad["error"] and good["content"].startswith("# Café\n[… cut at 6 of")


async def test_html_that_would_take_hours_is_given_up(user, site, monkeypatch):
    monkeypatch.setattr("agent.tools.web.fetch.CONVERT_SECONDS", 1)
    site.routes["/x"] = respond("<ol>" + "<li>x</li>" * 200_000)
    await user.start(mode="auto")
    assert "could not be read in 1 s" in (await extract(user, f"{site.root}/x"))[1][0]["error"]


async def test_bad_arguments_and_a_dead_server_go_back_to_the_model(user, site):
    await user.start(mode="auto")
    site.__exit__()
    for urls in ([], [f"{site.root}/{n}" for n in range(6)], ["http://"], ["http://127.0.0.1:99999"], [site.root]):
        result, _ = await user.use("web_extract", urls=urls)
        assert result.outcome == "failed" and "crashed" not in result.text


HITS = [{"title": f"T{n} &amp; <strong>U</strong>", "url": f"u{n}", "content": "c"} for n in range(3)]


@pytest.mark.parametrize(
    ("variables", "path", "answer", "header", "asked"),
    [
        (["SEARXNG_URL"], "/search", {"results": HITS}, None, {"q": ["a&b"], "format": ["json"]}),
        (
            ["BRAVE_SEARCH_BASE_URL", "BRAVE_SEARCH_API_KEY"],
            "/res/v1/web/search",
            {"web": {"results": [hit | {"content": None, "description": "c"} for hit in HITS]}},
            "x-subscription-token",
            {"q": ["a&b"], "count": ["2"]},
        ),
        (
            ["TAVILY_BASE_URL", "TAVILY_API_KEY"],
            "/search",
            {"results": HITS},
            "authorization",
            {"query": "a&b", "max_results": 2},
        ),
    ],
)
async def test_each_back_end_is_searched(user, site, variables, path, answer, header, asked):
    site.routes[path] = answer
    await user.start(env=dict(zip(variables, [site.root, "the-key"], strict=False)))
    _, data = await user.use("web_search", query="a&b", limit=2)
    web = [{"title": f"T{n} & U", "url": f"u{n}", "description": "c", "position": n + 1} for n in range(2)]
    assert data == {"success": True, "data": {"web": web}}
    (request,) = site.other_requests
    assert (request.body or parse_qs(urlsplit(request.path).query)) == asked
    assert header is None or request.headers[header].endswith("the-key")
    definitions = [tool for tool in user.model.requests[0].body["tools"] if tool["function"]["name"].startswith("web_")]
    assert len(definitions) == 2 and len(json.dumps(definitions, separators=(",", ":"))) < 650


async def test_a_refusing_back_end_names_the_cure(user, site):
    site.routes["/search"] = fail(403)
    await user.start(env={"SEARXNG_URL": site.root})
    assert "search.formats" in (await user.use("web_search", query="a"))[1]["error"]


@pytest.mark.parametrize(
    ("backend", "told"), [("", ""), ("Tavily", "TAVILY_API_KEY must be set"), ("exa", "must be one of")]
)
async def test_without_a_back_end_search_is_not_offered(user, backend, told):
    await user.start({"web": {"search_backend": backend}})
    await user.turn()
    assert [name for name in user.model.requests[0].tools if name.startswith("web_")] == ["web_extract"]
    assert [told in notice for notice in user.notices] == [True] * bool(told)
