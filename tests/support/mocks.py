"""Stand-ins for the outside: an HTTP server on loopback, a model endpoint and a model in memory.

    with MockServer() as shop:
        shop.on("GET", "/orders/*", Response(status=503), {"total": 5})
        shop.chat(Say(calls=[("find", {"id": 1})]), "Found it.")
        ...
        assert len(shop.sent("GET", "/orders/*")) == 2

A script's entries are used in turn and the last one repeats. An entry may be a function of the
request that returns an entry. The server calls it on the request's own thread, so it may block.
"""

import inspect
import json
import socket
import threading
from collections.abc import Iterable
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs

from mendflow.engine.ports import ChatReply, Quote, ToolCall
from mendflow.model.messages import Usage

CHAT_PATH = "/v1/chat/completions"
UNSET = object()


@dataclass(frozen=True)
class Received:
    method: str
    target: str
    """The path and the query, exactly as they were sent."""
    headers: dict
    """By lower-case name."""
    body: bytes
    client_port: int

    @property
    def path(self):
        return self.target.partition("?")[0]

    @property
    def query(self):
        """Decoded; the values of a repeated name make a list."""
        return _fields(self.target.partition("?")[2])

    @property
    def form(self):
        return _fields(self.body.decode())

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def prompt(self):
        """The last message of a chat request."""
        return self.json["messages"][-1]["content"]


def _fields(encoded):
    fields = parse_qs(encoded, keep_blank_values=True)
    return {name: values if len(values) > 1 else values[0] for name, values in fields.items()}


@dataclass(frozen=True)
class Response:
    """In a script, any other value stands for `Response(value)`."""

    json: object = UNSET
    status: int = 200
    headers: dict = field(default_factory=dict)
    body: str | bytes | Iterable[bytes] = b""
    """An iterable is sent piece by piece, `gap` seconds apart."""
    delay: float = 0
    gap: float = 0
    hang_up: bool = False
    """Close the connection without an answer."""


@dataclass(frozen=True)
class Say:
    """A model's reply. In a script, a string stands for `Say(it)`, and other JSON for its text."""

    text: str | None = None
    calls: Iterable[tuple] = ()
    """Each is (tool name, arguments); a string of arguments is sent as it is."""
    finish_reason: str | None = None
    reasoning: str | None = None
    input_tokens: int = 10
    output_tokens: int = 5

    @classmethod
    def of(cls, entry):
        return entry if isinstance(entry, cls) else cls(_text(entry))

    def reply(self, number, usd=0.0):
        calls = tuple(
            ToolCall(f"call_{number}_{index}", name, _text(arguments))
            for index, (name, arguments) in enumerate(self.calls)
        )
        return ChatReply(
            text=self.text,
            usage=Usage(input_tokens=self.input_tokens, output_tokens=self.output_tokens, usd=usd),
            finish_reason=self.finish_reason or ("tool_calls" if calls else "stop"),
            reasoning=self.reasoning,
            tool_calls=calls,
        )


def chat_error(status, message="it went wrong", code=None, headers=None):
    """A provider's error, for the script of `MockServer.chat`."""
    error = {"message": message, "type": code or "error", "code": code}
    return Response({"error": error}, status, headers or {})


def _text(value):
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _words(text):
    first, *rest = text.split(" ")
    return [first, *(f" {word}" for word in rest)]


class _Script:
    def __init__(self, entries):
        self._entries = entries
        self._lock = threading.Lock()
        self._used = 0

    def next(self, request):
        """The number of this request, from 1, and the entry for it."""
        with self._lock:
            number = self._used = self._used + 1
        entry = self._entries[min(number, len(self._entries)) - 1]
        return number, entry(request) if callable(entry) else entry


class MockServer:
    """Answers from threads of its own, so it serves blocking code, a loop and subprocesses."""

    def __init__(self):
        self.requests = []
        self.abandoned = threading.Event()
        """Set once a client has closed its connection in the middle of an answer."""
        self._routes = []
        self._closing = threading.Event()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.mock = self
        self._server.connections = set()
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()
        for connection in list(self._server.connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def on(self, method, path, *script):
        """Both may hold `*`. The route added last wins; a request with none gets 404."""
        self._routes.insert(0, (method, path, _Script(script or [{}])))
        return self

    def chat(self, *script):
        """Serve OpenAI's chat API. Entries are as for `Say`, or a `Response` to send as it is."""
        replies = _Script(script)

        def answer(request):
            number, entry = replies.next(request)
            if isinstance(entry, Response):
                return entry
            render = _chat_stream if request.json.get("stream") else _chat_completion
            return render(Say.of(entry).reply(number), request.json["model"])

        return self.on("POST", CHAT_PATH, answer)

    @property
    def env(self):
        """The variables that send litellm's OpenAI models here."""
        return {"OPENAI_BASE_URL": f"{self.url}/v1", "OPENAI_API_KEY": "sk-made-up-for-tests"}

    @property
    def chats(self):
        """The bodies of the chat requests so far."""
        return [request.json for request in self.sent("POST", CHAT_PATH)]

    def sent(self, method="*", path="*"):
        return [request for request in self.requests if _matches(request, method, path)]

    def _answer(self, request):
        self.requests.append(request)
        for method, path, script in self._routes:
            if _matches(request, method, path):
                _, entry = script.next(request)
                return entry if isinstance(entry, Response) else Response(entry)
        return Response({"error": f"no route for {request.method} {request.path}"}, 404)


@contextmanager
def refusing_url():
    """A URL that refuses connections. Its port is held, so that nothing else can take it."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


def _matches(request, method, path):
    return fnmatchcase(request.method, method) and fnmatchcase(request.path, path)


class _Server(ThreadingHTTPServer):
    request_queue_size = 2048


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.server.connections.add(self.connection)
        try:
            super().handle()
        except ConnectionError:
            self.server.mock.abandoned.set()
        finally:
            self.server.connections.discard(self.connection)

    def log_message(self, *arguments):
        pass

    def _serve(self):
        mock = self.server.mock
        headers = {name.lower(): ", ".join(self.headers.get_all(name)) for name in self.headers}
        body = self.rfile.read(int(headers.get("content-length", 0)))
        request = Received(self.command, self.path, headers, body, self.client_address[1])
        response = mock._answer(request)
        if mock._closing.wait(response.delay) or response.hang_up:
            self.close_connection = True
        else:
            self._send(response)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = _serve

    def _send(self, response):
        body, headers = response.body, {"content-type": "text/plain"}
        if response.json is not UNSET:
            body = json.dumps(response.json, ensure_ascii=False)
            headers["content-type"] = "application/json"
        body = body.encode() if isinstance(body, str) else body
        whole = isinstance(body, bytes)
        headers |= {"content-length": len(body)} if whole else {"connection": "close"}
        self.send_response(response.status)
        for name, value in (headers | {k.lower(): v for k, v in response.headers.items()}).items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            for piece in [body] if whole else body:
                self.wfile.write(piece)
                if self.server.mock._closing.wait(response.gap):
                    break


def _wire_calls(reply):
    return [
        {
            "index": index,
            "id": call.id,
            "type": "function",
            "function": {"name": call.name, "arguments": call.arguments},
        }
        for index, call in enumerate(reply.tool_calls)
    ]


def _wire_usage(usage):
    return {
        "prompt_tokens": usage.input_tokens,
        "completion_tokens": usage.output_tokens,
        "total_tokens": usage.tokens,
    }


def _chat_completion(reply, model):
    message = {"role": "assistant", "content": reply.text}
    if reply.reasoning:
        message["reasoning_content"] = reply.reasoning
    if reply.tool_calls:
        message["tool_calls"] = _wire_calls(reply)
    choice = {"index": 0, "message": message, "finish_reason": reply.finish_reason}
    head = {"id": "chatcmpl-1", "object": "chat.completion", "created": 1, "model": model}
    return Response(head | {"choices": [choice], "usage": _wire_usage(reply.usage)})


def _chat_stream(reply, model):
    deltas = [{"role": "assistant"}]
    deltas += [{"reasoning_content": reply.reasoning}] if reply.reasoning else []
    deltas += [{"content": word} for word in _words(reply.text or "")]
    deltas += [{"tool_calls": [call]} for call in _wire_calls(reply)]
    chunks = [{"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
    chunks.append({"choices": [{"index": 0, "delta": {}, "finish_reason": reply.finish_reason}]})
    chunks.append({"choices": [], "usage": _wire_usage(reply.usage)})
    head = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": model}
    events = [*(json.dumps(head | chunk) for chunk in chunks), "[DONE]"]
    return Response(
        headers={"content-type": "text/event-stream"},
        body=[f"data: {event}\n\n".encode() for event in events],
    )


class ScriptedChat:
    """A `ChatModel` in memory. Entries are as for `Say`, or an exception to raise.

    A function in the script takes the `ChatRequest` and may be async. `price` is in USD for
    each token, in or out; None is an unknown price.
    """

    def __init__(self, *script, price=0.0, quoted_tokens=10):
        self.requests = []
        self._script = _Script(script)
        self._price = price
        self._quoted_tokens = quoted_tokens

    async def prepare(self):
        pass

    async def quote(self, request):
        return Quote(self._quoted_tokens, None, self._price, self._price)

    async def complete(self, request):
        self.requests.append(request)
        number, entry = self._script.next(request)
        entry = await entry if inspect.isawaitable(entry) else entry
        if isinstance(entry, BaseException):
            raise entry
        say = Say.of(entry)
        if request.on_token and say.text:
            for word in _words(say.text):
                await request.on_token(word)
        tokens = say.input_tokens + say.output_tokens
        return say.reply(number, None if self._price is None else tokens * self._price)
