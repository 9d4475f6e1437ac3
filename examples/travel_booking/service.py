"""The partners: rates, flights, hotels and payments. A booking's name says how they will let it down."""

import json
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, urlsplit

RATES = {"EUR": "1.10", "NOK": "0.094", "JPY": "0.0067", "PEN": "0.27"}
HOTEL_OUTAGE = 4
"""The hotels' first calls fail: enough to open the breaker, and to fail one probe."""

Answer = tuple[int, dict[str, Any]] | None


class FlakyService(ThreadingHTTPServer):
    """`ledger` lists each effect once: a repeated idempotency key gets the first answer again."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.ledger: list[tuple[str, str]] = []
        self._calls = Counter[str]()
        self._answers: dict[str, Answer] = {}
        self._lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def answer(self, path: str, asked: dict[str, Any], key: str) -> Answer:
        """A status and a body, or `None` to hang up."""
        with self._lock:
            if self._is_down(path, asked.get("booking", "")):
                return 503, {}
            if path.endswith("rates"):
                return 200, {"rate": RATES[asked["currency"]]}
            if path == "payment-status":
                return self._answers.get(asked["key"]) or (200, {"approved": False})
            if key not in self._answers:
                self._answers[key] = self._act(path, asked)
                if path == "payments" and "lost-reply" in asked["booking"]:
                    return None
            return self._answers[key]

    def _is_down(self, path: str, booking: str) -> bool:
        self._calls.update([path, f"{path} {booking}"])
        return {
            "rates": "rates-down" in booking,
            "backup-rates": "all-rates-down" in booking,
            "flights": "flaky-flight" in booking and self._calls[f"{path} {booking}"] <= 2,
            "payment-status": "no-answer" in booking,
            "hotels": self._calls[path] <= HOTEL_OUTAGE,
        }.get(path, False)

    def _act(self, path: str, asked: dict[str, Any]) -> Answer:
        if path.startswith("reservations/"):
            self.ledger.append(("cancel", path.partition("/")[2]))
            return 200, {}
        if path in ("flights", "hotels"):
            reservation = f"{path[:-1]}-{len(self.ledger)}-{asked['booking']}"
            self.ledger.append(("reserve", reservation))
            return 200, {"reservation": reservation}
        self.ledger.append((path, asked["booking"]))
        return None if asked.get("card") == "silent" else (200, {"approved": asked.get("card") == "good"})


class _Handler(BaseHTTPRequestHandler):
    server: FlakyService

    def do_GET(self) -> None:
        url, body = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
        asked = json.loads(body) if body else dict(parse_qsl(url.query))
        if answer := self.server.answer(url.path[1:], asked, self.headers.get("Idempotency-Key", "")):
            self.send_response(answer[0])
            if answer[0] == 503:
                self.send_header("Retry-After", "0")  # says that the request was turned away, so it leaves no doubt
            self.end_headers()
            self.wfile.write(json.dumps(answer[1]).encode())

    do_POST = do_DELETE = do_GET

    def log_message(self, format: str, *args: Any) -> None:
        pass
