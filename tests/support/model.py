"""A scripted Chat Completions server on loopback that is as strict about histories as a real provider.

    with ScriptedModel() as model:
        model.play(call(("terminal", {"command": "ls"})), say("Two files."))
        ...  # point the product at model.url
        assert model.requests[1].last == "a.txt b.txt"

A reply is `say(...)`, `call(...)`, `fail(...)`, `respond(...)`, or a list that is streamed as it stands: a dict or a
str becomes one `data:` event, bytes go out untouched, a `Gate` pauses and `DROP` cuts the connection.
"""

import itertools
import json
import re
import select
import socket
import sys
import threading
import time
from collections import deque
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

DONE = "[DONE]"
DROP = object()
_SURROUNDINGS = re.compile(r"\[Surroundings\]\n((?:.+\n?)+)\n?")


class Gate:
    """A place in a stream where it waits. One gate can hold many streams."""

    def __init__(self):
        self.reached = threading.Event()
        self.opened = threading.Event()

    def open(self):
        self.opened.set()


@dataclass
class Answer:
    parts: tuple = ()  # text, gates and (name, arguments) calls, in the order in which they stream
    reasoning: str = ""
    usage: object = ...  # ...: counted from the sizes. None: not reported. Else (input, output[, cached]) or a dict
    piece: int = 4
    per_second: float | None = None
    finish: str = ""


@dataclass
class Response:
    status: int
    body: bytes
    headers: dict


def say(*parts, reasoning="", usage=..., piece=4, per_second=None, finish=""):
    """Text, in pieces of `piece` characters, `per_second` of them a second."""
    return Answer(parts, reasoning, usage, piece, per_second, finish)


def call(*calls, text="", piece=16, **options):
    """Tool calls, each `(name, arguments)` or `(name, arguments, id)`. A str of arguments is sent as it stands."""
    return say(text, *calls, piece=piece, **options)


def respond(body, status=200, headers=None):
    """A whole body, not streamed: JSON, or text and bytes as they stand."""
    if isinstance(body, str | bytes):
        content, kind = body.encode() if isinstance(body, str) else body, "text/html"
    else:
        content, kind = json.dumps(body).encode(), "application/json"
    return Response(status, content, {"content-type": kind} | {k.lower(): v for k, v in (headers or {}).items()})


def fail(status, body="The scripted model failed", headers=None):
    """An HTTP error. A str is the message of an OpenAI-style error; a dict or bytes is the whole body."""
    return respond({"error": {"message": body}} if isinstance(body, str) else body, status, headers)


def chunk(finish=None, **delta):
    """One chunk, for a reply that is a list."""
    choice = {"index": 0, "delta": delta, "finish_reason": finish}
    return {
        "id": "chatcmpl-1",
        "object": "chat.completion.chunk",
        "created": 0,
        "model": "scripted",
        "choices": [choice],
    }


def text_of(message):
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


@dataclass
class Recorded:
    path: str
    raw: bytes = field(repr=False)
    headers: object = field(repr=False)  # looked up in any letter case; None when absent
    body: dict = field(default_factory=dict)
    at: float = 0.0  # when it had arrived whole, by time.perf_counter
    refused: str = ""  # why it got a 400
    disconnected: threading.Event = field(default_factory=threading.Event, repr=False)
    done: threading.Event = field(default_factory=threading.Event, repr=False)

    @property
    def messages(self):
        """Without the date, the git status and the like, which are in `surroundings`."""
        return list(filter(None, map(_without_surroundings, self.body.get("messages", []))))

    @property
    def surroundings(self):
        said = (text_of(message) for message in self.body["messages"] if message["role"] == "user")
        return [block.strip() for text in said for block in _SURROUNDINGS.findall(text)]

    @property
    def last(self):
        return text_of(self.messages[-1])

    @property
    def system(self):
        return "".join(text_of(message) for message in self.messages[:1] if message["role"] == "system")

    @property
    def tools(self):
        return [tool["function"]["name"] for tool in self.body.get("tools", [])]


def _without_surroundings(message):
    if message["role"] != "user" or not _SURROUNDINGS.search(text_of(message)):
        return message
    if isinstance(content := message["content"], str):
        return (rest := _SURROUNDINGS.sub("", content).strip("\n")) and message | {"content": rest}
    parts = [part | {"text": _SURROUNDINGS.sub("", part["text"])} if "text" in part else part for part in content]
    return message | {"content": parts}


def objection(body):
    """Why a strict provider would refuse this request; empty when it would not."""
    if not body.get("model") or not body.get("messages"):
        return "model and messages are required"
    if "tools" in body and not body["tools"]:
        return "tools must not be empty"
    if "tool_choice" in body and "tools" not in body:
        return "tool_choice needs tools"
    names = [tool["function"]["name"] for tool in body.get("tools", [])]
    if len(names) != len(set(names)):
        return "tool names must be distinct"
    seen, waiting = set(), set()
    for position, message in enumerate(body["messages"]):
        role, calls = message.get("role"), message.get("tool_calls")
        if role == "tool":
            if message.get("tool_call_id") not in waiting:
                return f"messages[{position}] is a result for no open tool call"
            waiting.remove(message["tool_call_id"])
        elif waiting:
            return f"messages[{position}] comes before the results of {sorted(waiting)}"
        elif role not in ("user", "assistant") and (role != "system" or position):
            return f"messages[{position}] cannot have the role {role}"
        if calls == [] or (role == "assistant" and not calls and not text_of(message).strip()):
            return f"messages[{position}] is an empty assistant turn"
        if not calls and message.get("content") is None:
            return f"messages[{position}] has no content"
        for each in calls or ():
            if not each.get("id") or each["id"] in seen:
                return f"messages[{position}] has a missing or duplicate tool call id"
            if not _is_object(each["function"].get("arguments")):
                return f"messages[{position}] has arguments that are not a JSON object"
            seen.add(each["id"])
            waiting.add(each["id"])
    return f"no results for {sorted(waiting)}" if waiting else ""


def _is_object(arguments):
    try:
        return isinstance(json.loads(arguments), dict)
    except (TypeError, ValueError):
        return False


class ScriptedModel:
    name = "scripted"

    def __init__(self):
        self.requests = []  # those that ask for a reply
        self.other_requests = []  # model lists and the like
        self.script = lambda request: say("ok")
        self.context_length = 2_000_000  # None: the list does not say
        self.routes = {}  # path: JSON, a `respond(...)`, or a function from the request to either
        self.closed = threading.Event()
        self._queue = deque()
        self._ids = itertools.count(1)
        self._lock = threading.Lock()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.port = self._server.server_address[1]
        self.url = f"http://127.0.0.1:{self.port}/v1"

    def __enter__(self):
        threading.Thread(target=self._server.accept_until_closed, daemon=True).start()
        return self

    def __exit__(self, *_):
        if not self.closed.is_set():
            self.closed.set()
            self._server.stop()

    def play(self, *replies):
        """Queue replies, or functions from the request to a reply. `script` answers once they run out."""
        self._queue.extend(replies)

    def answer(self, request):
        path = request.path.partition("?")[0]
        if not path.endswith(("/chat/completions", "/responses")):
            self.other_requests.append(request)
            return self._route(path, request)
        if path.endswith("/chat/completions"):
            request.refused = objection(request.body)
        with self._lock:
            self.requests.append(request)
            if request.refused:
                return fail(400, {"error": {"message": request.refused, "type": "invalid_request_error"}})
            reply = self._queue.popleft() if self._queue else self.script
        reply = reply(request) if callable(reply) else reply
        if isinstance(reply, str):
            reply = say(reply)
        if not isinstance(reply, Answer):
            return reply
        return self._stream(reply, request) if request.body.get("stream") else self._whole(reply, request)

    def _route(self, path, request):
        listed = {"id": self.name, "object": "model", "created": 0, "owned_by": "tests"}
        listed |= {"context_length": self.context_length} if self.context_length else {}
        found = ({"/v1/models": {"object": "list", "data": [listed]}} | self.routes).get(path, fail(404, "Not found"))
        found = found(request) if callable(found) else found
        return found if isinstance(found, Response) else respond(found)

    def _call(self, name, arguments, call_id=None):
        arguments = arguments if isinstance(arguments, str) else json.dumps(arguments)
        function = {"name": name, "arguments": arguments}
        return {"id": call_id or f"call_{next(self._ids)}", "type": "function", "function": function}

    def _stream(self, answer, request):
        def pieces(text):
            for start in range(0, len(text), answer.piece):
                if answer.per_second:
                    time.sleep(max(0, began + next(sent) / answer.per_second - time.monotonic()))
                yield text[start : start + answer.piece]

        began, sent, calls = time.monotonic(), itertools.count(), 0
        yield chunk(role="assistant", content="")
        yield from (chunk(reasoning_content=piece) for piece in pieces(answer.reasoning))
        for part in answer.parts:
            if isinstance(part, str):
                yield from (chunk(content=piece) for piece in pieces(part))
            elif isinstance(part, tuple):
                whole = self._call(*part)
                yield chunk(tool_calls=[whole | {"index": calls, "function": {"name": part[0], "arguments": ""}}])
                for piece in pieces(whole["function"]["arguments"]):
                    yield chunk(tool_calls=[{"index": calls, "function": {"arguments": piece}}])
                calls += 1
            else:
                yield part
                began, sent = time.monotonic(), itertools.count()
        yield chunk(answer.finish or ("tool_calls" if calls else "stop"))
        if usage := _usage(answer, request):
            yield chunk() | {"choices": [], "usage": usage}
        yield DONE

    def _whole(self, answer, request):
        calls = [self._call(*part) for part in answer.parts if isinstance(part, tuple)]
        message = {"role": "assistant", "content": "".join(part for part in answer.parts if isinstance(part, str))}
        message |= {"tool_calls": calls} if calls else {}
        choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if calls else "stop"}
        return respond(chunk() | {"object": "chat.completion", "choices": [choice], "usage": _usage(answer, request)})


def _usage(answer, request):
    usage = answer.usage
    if usage is ...:
        usage = len(request.raw) // 4, 1 + sum(len(str(p)) for p in answer.parts if isinstance(p, str | tuple)) // 4
    if not isinstance(usage, tuple):
        return usage
    counts = {"prompt_tokens": usage[0], "completion_tokens": usage[1], "total_tokens": usage[0] + usage[1]}
    return counts | ({"prompt_tokens_details": {"cached_tokens": usage[2]}} if usage[2:] else {})


class _Server(ThreadingHTTPServer):
    request_queue_size = 512

    def server_bind(self):
        self.socket.bind(self.server_address)  # without the base class's slow look-up of the host's name
        self.server_address = self.socket.getsockname()

    def accept_until_closed(self):
        with self.socket:
            while not self.model.closed.is_set():
                self.handle_request()

    def stop(self):
        try:
            socket.create_connection(self.server_address).close()  # wakes the thread that accepts
        except ConnectionError:
            return

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_POST(self):
        length = int(self.headers.get("content-length", 0))
        raw = self.rfile.read(length)
        if len(raw) < length or self.server.model.closed.is_set():
            self.close_connection = True
            return
        at = time.perf_counter()
        request = Recorded(self.path, raw, self.headers, json.loads(raw) if raw else {}, at)
        try:
            reply = self.server.model.answer(request)
            (self._send if isinstance(reply, Response) else self._send_stream)(reply)
        except ConnectionError:
            self.close_connection = True
            request.disconnected.set()
        finally:
            request.done.set()

    do_GET = do_POST

    def _start(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()

    def _send(self, response):
        self._start(response.status, {"content-length": len(response.body)} | response.headers)
        self.wfile.write(response.body)

    def _send_stream(self, items):
        self._start(200, {"content-type": "text/event-stream", "transfer-encoding": "chunked"})
        for item in items:
            if item is DROP:
                self.close_connection = True
                return
            if isinstance(item, Gate):
                self._wait_at(item)
                continue
            if not isinstance(item, bytes):
                item = f"data: {item if isinstance(item, str) else json.dumps(item)}\n\n".encode()
            if item:
                self.wfile.write(b"%x\r\n%s\r\n" % (len(item), item))
        self.wfile.write(b"0\r\n\r\n")

    def _wait_at(self, gate):
        gate.reached.set()
        watch = select.poll()
        watch.register(self.connection, select.POLLIN)  # a client sends nothing now, so input means that it left
        while not gate.opened.wait(0.02):
            if self.server.model.closed.is_set() or watch.poll(0):
                raise ConnectionAbortedError
