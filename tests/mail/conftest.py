import pytest
from mail_servers import Dovecot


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
