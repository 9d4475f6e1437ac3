"""Stands before an IMAP server on loopback, and gives it the habits of other servers."""

import re
import socket
import threading
from contextlib import suppress
from socketserver import StreamRequestHandler, ThreadingTCPServer


class _Handler(StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self):
        proxy = self.server
        with suppress(OSError), socket.create_connection(("127.0.0.1", proxy.behind)) as upstream:
            threading.Thread(target=self._answer, args=[upstream], daemon=True).start()
            for line in self.rfile:
                proxy.commands.append(line)
                refusals = [answer for pattern, answer in proxy.refuses.items() if re.search(pattern, line.decode())]
                if refusals:
                    self.wfile.write(b"%s %s\r\n" % (line.split()[0], refusals[0].encode()))
                else:
                    upstream.sendall(line)
            upstream.shutdown(socket.SHUT_RDWR)

    def _answer(self, upstream):
        with suppress(OSError, ValueError), upstream.makefile("rb") as lines:
            for line in lines:
                for pattern, replacement in self.server.rewrites.items():
                    line = re.sub(pattern, replacement, line)
                self.wfile.write(line)


class ImapProxy(ThreadingTCPServer):
    """`refuses` maps a command's pattern to the answer, and `rewrites` an answer's pattern to its replacement."""

    daemon_threads, block_on_close = True, False

    def __init__(self, behind):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.behind, self.commands, self.refuses, self.rewrites = behind, [], {}, {}
        self.settings = {"imapPort": self.server_address[1], "imapSecurity": "none"}
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def lacks(self, *capabilities):
        self.rewrites[rb" (%s)(?=[ \]\r])" % "|".join(capabilities).encode()] = b""
        self.refuses |= {f"^\\S+ (UID )?{name}": "BAD Unknown command" for name in capabilities}

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()
