"""What a record costs when it makes an HTTP call, sends a mail or comes from a mailbox, on servers on loopback.

Each case runs at a size and at ten times that size. It needs the dev extra, and Dovecot.
"""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

import httpx
from odf_http import Http
from odf_mail import Mailer, MailMonitorTask

from odf.app import Odf
from odf.core import BotTask, Process

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from http_server import HttpServer
from mail_servers import Dovecot, SmtpServer


def timed(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def drain(task, count, folder, submit=True, **settings):
    with Odf.of(Process("bench", [task]), dataDir=folder / "data", **settings) as odf:
        odf.submit("bench", [{}] * count if submit else [])
        took = timed(odf.run_until_idle)
        assert odf.status().transactions == {"COMPLETED": count}
        return took


def bare_httpx(count, folder):
    with HttpServer() as server, httpx.Client() as client:
        return timed(lambda: [client.post(server.url, json={"cents": 1}) for _ in range(count)])


def http_step(count, folder):
    class Post(BotTask):
        def __init__(self, http: Http):
            self.http = http

        def run(self):
            self.http.post(server.url, json={"cents": 1})

    with HttpServer() as server:
        return drain(Post, count, folder)


def smtp_step(count, folder):
    class Send(BotTask):
        def __init__(self, mailer: Mailer):
            self.mailer = mailer

        def run(self):
            self.mailer.send("ann@example.test", "Report", "Hello")

    server = SmtpServer(folder).start()
    try:
        return drain(Send, count, folder, **server.settings)
    finally:
        server.stop()


def imap_intake(count, folder):
    class Read(MailMonitorTask):
        def take_mail(self, mail, transaction):
            return {"subject": str(mail["Subject"])}

    with Dovecot() as server:
        account = server.new_account()
        os.environ["ODF_SECRET_IMAP_PASSWORD"] = account.password
        with account.client() as client:
            client.multiappend("INBOX", [f"Subject: {n}\r\n\r\n" + "A line of text.\r\n" * 600 for n in range(count)])
        return drain(Read, count, folder, submit=False, **account.settings)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=200)
    size = parser.parse_args().size
    print(f"{'ms per record':<16}{size:>10,}{size * 10:>10,}")
    for case in (bare_httpx, http_step, smtp_step, imap_intake):
        costs = []
        for count in (size, size * 10):
            with tempfile.TemporaryDirectory() as folder:
                costs.append(case(count, Path(folder)) / count * 1000)
        print(f"{case.__name__:<16}{costs[0]:>10.2f}{costs[1]:>10.2f}", flush=True)


if __name__ == "__main__":
    main()
