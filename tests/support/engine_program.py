"""Stands in for `llama-server` or `ollama`, whichever it is installed as. `GET /started` tells how it was run."""

import json
import os
import subprocess
import sys
from http.server import BaseHTTPRequestHandler
from socketserver import TCPServer

arguments = sys.argv[1:]
if complaint := os.environ.get("ENGINE_FAILS"):
    sys.exit(complaint)
address = os.environ["OLLAMA_HOST"] if arguments == ["serve"] else arguments[arguments.index("--port") + 1]
runner = subprocess.Popen(["sleep", "600"])  # Ollama runs the model in a child
started = {"arguments": arguments, "environ": dict(os.environ), "pids": [os.getpid(), runner.pid], "posts": {}}
health = [200, 503]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.answer(health.pop() if self.path == "/health" and health else 200, started | {"loaded": not health})

    def do_POST(self):
        started["posts"][self.path] = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if refusal := os.environ.get("ENGINE_REFUSES"):
            self.answer(500, {"error": refusal})
        else:
            self.answer(200, {"choices": [{"message": {"content": "Local hello"}, "finish_reason": "stop"}]})

    def answer(self, status, body):
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


TCPServer(("127.0.0.1", int(address.rpartition(":")[2])), Handler).serve_forever()
