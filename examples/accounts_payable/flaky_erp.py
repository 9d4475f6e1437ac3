"""An ERP to try the use case against. It turns every fourth request away, and loses the reply to one posting."""

import json
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, urlsplit

ORDERS = {"PO-1": "340.00", "PO-2": "12500.00", "PO-3": "90.00", "PO-4": "75.50", "PO-5": "1200.00"}
LOSES_REPLY = "INV-1004"
_BUSY: tuple[int, dict[str, Any]] = (503, {})


class FlakyErp:
    """`postings` has an invoice's number for each posting that stands, and `books` the numbers in each other book."""

    def __init__(self, flaky: bool = True) -> None:
        self.postings: dict[str, str] = {}
        self.books = defaultdict[str, dict[str, str]](dict)
        self._by_key: dict[str, str] = {}
        self._flaky, self._calls, self._made, self._lock = flaky, 0, 0, threading.Lock()

    def answer(self, method: str, path: str, asked: dict[str, Any], key: str) -> tuple[int, dict[str, Any]] | None:
        """A status and a body, or `None` to hang up."""
        with self._lock:
            self._calls += 1
            if self._flaky and self._calls % 4 == 0 and "key" not in (asked if method == "GET" else ()):
                return _BUSY
            match method, path:
                case "GET", "orders":
                    return 200, {"total": ORDERS.get(asked["order"])}
                case "GET", "postings":
                    return 200, {"posting": self._by_key.get(asked["key"])}
                case "POST", "postings":
                    self._made += 1
                    self._by_key[asked["key"]] = posting = f"P-{self._made}"
                    self.postings[posting] = asked["number"]
                    return None if self._flaky and asked["number"] == LOSES_REPLY else (200, {"posting": posting})
                case "POST", "reversals":
                    self.postings.pop(asked["posting"], None)
                case _:
                    self.books[path][key] = asked["number"]
            return 200, {}

    def serve(self) -> str:
        """Start on loopback, and return the address."""
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), type("Handler", (_Handler,), {"erp": self}))
        threading.Thread(target=self.server.serve_forever, args=[0.05], daemon=True).start()
        return f"http://127.0.0.1:{self.server.server_port}"


class _Handler(BaseHTTPRequestHandler):
    erp: FlakyErp

    def do_GET(self) -> None:
        url, body = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
        asked = json.loads(body) if body else dict(parse_qsl(url.query))
        if answer := self.erp.answer(self.command, url.path[1:], asked, self.headers.get("Idempotency-Key", "")):
            self.send_response(answer[0])
            if answer == _BUSY:
                self.send_header("Retry-After", "0")
            self.end_headers()
            self.wfile.write(json.dumps(answer[1]).encode())

    do_POST = do_GET

    def log_message(self, format: str, *args: Any) -> None:
        pass
