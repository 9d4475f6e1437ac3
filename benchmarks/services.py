"""The outside world of `faults.py`: a warehouse that honours idempotency keys, and a bank that ignores them.

They share no code and no storage with odf. For one order in 25 the first request of each kind is lost on its way, and
for another it is carried out and the reply is lost.
"""

import json
import socketserver
import threading
from collections import Counter

UNLUCKY = 25
NO_REPLY = object()


class Services(socketserver.ThreadingTCPServer):
    """Use it in a `with`. `ledger` has an order's number and the action for all that was carried out."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Request)
        self.port, self.ledger = self.server_address[1], []
        self.counts = Counter({"requests lost": 0, "replies lost": 0, "repeated keys": 0})
        self._asked, self._entries, self._lock = set(), {}, threading.Lock()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()

    def answer(self, action, number, key):
        with self._lock:
            if action == "find payment":
                return self._entries.get(("bank", key))
            luck = None if (number, action) in self._asked else number % UNLUCKY
            self._asked.add((number, action))
            if luck == 1:
                self.counts["requests lost"] += 1
                return NO_REPLY
            entry = self._carry_out(action, number, key)
            self.counts["replies lost"] += luck == 2
            return NO_REPLY if luck == 2 else entry

    def _carry_out(self, action, number, key):
        service = "bank" if action == "pay" else "warehouse"
        if service == "warehouse" and (service, key) in self._entries:
            self.counts["repeated keys"] += 1
        else:
            self.ledger.append((number, action))
            self._entries[service, key] = len(self.ledger)
        return self._entries[service, key]


class _Request(socketserver.StreamRequestHandler):
    def handle(self):
        line = self.rfile.readline()
        if line.endswith(b"\n") and (reply := self.server.answer(**json.loads(line))) is not NO_REPLY:
            self.wfile.write(json.dumps(reply).encode() + b"\n")
