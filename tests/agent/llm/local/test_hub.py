import asyncio
import hashlib
import threading
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer

import pytest

from agent.errors import UserError
from agent.llm.local.hub import CHUNK_BYTES, DEFAULT_MODEL, download
from agent.llm.local.server import downloads, local_model
from agent.settings import load_settings
from tests.support.local import gguf_bytes, search_path

WEIGHTS = gguf_bytes(weights=bytes(range(256)) * (CHUNK_BYTES // 50))


class Hub(BaseHTTPRequestHandler):
    """Redirects to its storage, with the size and the checksum on the redirect, as Hugging Face does."""

    def log_message(self, *_):
        pass

    def do_HEAD(self):
        hub = self.server
        if self.path != "/storage":
            wanted = self.path == f"/{DEFAULT_MODEL.repository}/resolve/main/{DEFAULT_MODEL.file}"
            self.send_response(hub.status if wanted else 404)
            self.send_header("location", "/storage")
            self.send_header("x-linked-size", str(hub.size))
            self.send_header("x-linked-etag", f'"{hashlib.sha256(WEIGHTS).hexdigest()}"')
            self.end_headers()
            return
        start = int(self.headers.get("range", "bytes=0-")[6:-1]) if hub.takes_ranges else 0
        self.send_response(206 if start else 200)
        self.send_header("content-length", str(len(hub.content) - start))
        self.end_headers()
        if self.command == "GET":
            hub.starts.append(start)
            self.wfile.write(hub.content[start:][: hub.cut_after])

    do_GET = do_HEAD


@pytest.fixture
def hub():
    with ThreadingTCPServer(("127.0.0.1", 0), Hub) as server:
        vars(server).update(
            status=302, size=len(WEIGHTS), content=WEIGHTS, takes_ranges=True, cut_after=None, starts=[]
        )
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def settings(environ, hub, tmp_path):
    path = search_path(tmp_path / "bin", "llama-server")
    return load_settings(environ | {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_address[1]}", "PATH": path})


async def fetch(settings):
    await download(DEFAULT_MODEL, settings, lambda progress: None)
    return DEFAULT_MODEL.path(settings).read_bytes()


async def test_the_default_model_is_sized_first_and_two_starts_fetch_it_once(settings, hub):
    assert list(map(str, await downloads(settings, ""))) == ["SmolLM3-3B from Hugging Face (1.9 GB)"]
    steps = []

    async def start():
        async with local_model(settings, "", steps.append) as endpoint:
            return endpoint.model

    assert await asyncio.gather(start(), start()) == ["SmolLM3-Q4_K_M"] * 2
    done = [step.done for step in steps if "1.9 GB" in step.label]
    assert (done[0], done[-1], done) == (0, len(WEIGHTS), sorted(done))
    assert hub.starts == [0]
    assert await downloads(settings, "") == []


@pytest.mark.parametrize(("takes_ranges", "last_start"), [(True, 3 * CHUNK_BYTES), (False, 0)])
async def test_a_download_that_was_cut_off_goes_on(settings, hub, takes_ranges, last_start):
    hub.cut_after = CHUNK_BYTES
    with pytest.raises(UserError, match="Start again to resume"):
        await fetch(settings)
    assert not DEFAULT_MODEL.path(settings).exists()
    hub.cut_after, hub.takes_ranges = None, takes_ranges
    assert await fetch(settings) == WEIGHTS
    assert hub.starts == [0, CHUNK_BYTES, 2 * CHUNK_BYTES, last_start]


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"content": WEIGHTS[:-1] + b"!"}, "arrived damaged"),
        ({"status": 403}, "answered 403.*1.9 GB.*--local"),
        ({"size": 10**18}, "The model needs"),
    ],
    ids=["damaged", "refused", "no-room"],
)
async def test_a_failed_download_says_why_and_leaves_nothing(settings, hub, fault, message):
    vars(hub).update(fault)
    with pytest.raises(UserError, match=message):
        await fetch(settings)
    assert list(DEFAULT_MODEL.path(settings).parent.iterdir()) == []
