import socket

import pytest
from imap_proxy import ImapProxy
from mail_servers import Dovecot
from odf_mail import MailMonitorTask

from odf.core import Process, SingleResult


@pytest.fixture(scope="session")
def imap_server():
    with Dovecot() as server:
        yield server


@pytest.fixture
def account(imap_server, monkeypatch):
    account = imap_server.new_account()
    monkeypatch.setenv("ODF_SECRET_IMAP_PASSWORD", account.password)
    yield account
    if imap_server.process.poll() is not None:
        imap_server.start()


@pytest.fixture
def watch(start, account):
    """Start a monitor. `during` maps a method's name to what happens just before its first call."""

    def watch(during=None, refuse=(), **settings):
        during = dict(during or {})

        def happen(moment):
            during.pop(moment, lambda: None)()

        class Monitor(MailMonitorTask):
            def take(self, item, transaction):
                happen("take")
                return super().take(item, transaction)

            def take_mail(self, mail, transaction):
                if mail["Subject"] in refuse:
                    raise ValueError("not an invoice")
                return SingleResult({"subject": str(mail["Subject"]), "text": mail.text})

            def acknowledge(self, item):
                happen("acknowledge")
                super().acknowledge(item)

        return start(Process("mail", [Monitor]), **{"errorHandlingModule": "persisting"} | account.settings | settings)

    return watch


@pytest.fixture
def proxy(account):
    with ImapProxy(account.server.plain_port) as proxy:
        yield proxy


@pytest.fixture(autouse=True)
def only_loopback(monkeypatch):
    """So that a slip in a test can't reach a provider's real address."""
    look_up = socket.getaddrinfo

    def checked(host, *arguments, **options):
        assert host in ("127.0.0.1", "127.1", "localhost", None), f"a test tried to reach {host}"
        return look_up(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", checked)
