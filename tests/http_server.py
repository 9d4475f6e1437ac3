"""An HTTP server on loopback that answers from a script and keeps what it was sent."""

import json
import threading
from contextlib import suppress
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Call:
    method: str
    path: str
    headers: Message
    body: bytes
    port: int

    @property
    def key(self):
        return self.headers["Idempotency-Key"]

    @property
    def json(self):
        return json.loads(self.body)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        server, body = self.server, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        server.calls.append(Call(self.command, self.path, self.headers, body, self.client_address[1]))
        reply = server.replies.pop(0) if server.replies else server.otherwise
        if reply in ("hang", "drop"):
            server.closing.wait(None if reply == "hang" else 0)
            self.close_connection = True
            return
        status, headers, content = reply if isinstance(reply, tuple) else (reply, {}, b"{}")
        self.send_response_only(status)
        for name, value in {"Content-Length": len(content), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_DELETE = answer

    def handle(self):
        with suppress(OSError):
            super().handle()


class HttpServer(ThreadingHTTPServer):
    """Each of `replies` is a status, `(status, headers, body)`, "hang" or "drop"."""

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.calls, self.replies, self.otherwise, self.closing = [], [], 200, threading.Event()
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *exception):
        self.closing.set()
        self.shutdown()
        self.server_close()
