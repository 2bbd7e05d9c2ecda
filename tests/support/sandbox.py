"""Running commands in a real sandbox, and the servers that they talk to."""

import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from agent.events import ApprovalRequested
from tests.support.tool_use import ToolUser


def git(folder, *words):
    command = ["git", "-c", "user.name=T", "-c", "user.email=t@example.com", *map(str, words)]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


class Box(ToolUser):
    start_anyway = ToolUser.start  # whether or not a sandbox works

    async def start(self, config=None, env=None, mode="sandbox", **options):
        conversation = await super().start(config, env, mode=mode, **options)
        if not await (sandbox := await conversation.workspace.load_sandbox()).start():
            self.lacking(sandbox.describe())
        return conversation

    async def run(self, command, **arguments):
        return (await self.use("terminal", command=command, **arguments))[1]

    async def output(self, command, **arguments):
        """Of a command that must work, with nothing refused."""
        result = await self.run(command, **arguments)
        assert result.get("exit_code") == 0 and "sandbox" not in result, result
        return result["output"].strip()

    async def unconfined(self, command):
        """The control: what the same command does without the sandbox."""
        mode = self.conversation.mode
        self.conversation.set_mode("auto")
        result = await self.run(command)
        self.conversation.set_mode(mode)
        return result

    @property
    def asked(self):
        return [request.command for request in self.seen(ApprovalRequested) if not request.build_modes]


class Site(ThreadingHTTPServer):
    """It also acts as a proxy that finds itself behind every name."""

    def __init__(self, pages, address):
        super().__init__((address, 0), _Handler)
        self.pages, self.requests, self.port = pages, [], self.server_address[1]
        self.url = f"http://{address}:{self.port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.server.requests.append((self.requestline, self.headers))
        body = self.server.pages.get(urlsplit(self.path).path)
        self.send_response(404 if body is None else 200)
        self.send_header("Content-Type", "text/html")
        self.send_header("Content-Length", str(len(body or b"")))
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body or b"")

    do_HEAD = do_GET

    def do_CONNECT(self):
        self.server.requests.append((self.requestline, self.headers))
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")

    def log_message(self, *arguments):
        pass
