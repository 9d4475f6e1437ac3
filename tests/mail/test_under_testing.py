"""The servers of a use case's own settings stand for real ones."""

import pytest
from mail_samples import mail
from mail_servers import SmtpServer
from oauth_servers import TokenServer

from odf.core import OdfFrameworkException
from odf.testing import fault_sweep

PROGRAM = """
from odf.core import BotTask, Process, hookimpl
from odf_mail import Mailer, MailMonitorTask

class Read(MailMonitorTask):
    def take_mail(self, mail, transaction):
        return {}

class Answer(BotTask):
    def __init__(self, mailer: Mailer):
        self.mailer = mailer

    def run(self):
        self.mailer.send("ann@example.test", "Thanks", "We have it.")

class TimedAnswer(Answer):
    timeout = 60

@hookimpl
def odf_processes():
    return [Process("desk", [Read, Answer]), Process("timed", [TimedAnswer])]
"""


@pytest.fixture
def smtp(tmp_path):
    server = SmtpServer(tmp_path, "none").start()
    yield server
    server.stop()


@pytest.fixture
def desk(tmp_path, account, smtp):
    folder, settings = tmp_path / "desk", smtp.settings | account.settings
    folder.mkdir()
    (folder / "__init__.py").write_text(PROGRAM)
    (folder / "usecase.properties").write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
    account.receive(mail("real"))
    return folder


def test_a_test_reads_no_real_mailbox_and_its_mail_goes_to_a_folder(odf_test, desk, account, smtp):
    odf = odf_test.load(desk)
    for process in ("desk", "timed"):
        odf.submit(process, [{}])
    odf.run_until_idle()
    assert (odf.status().transactions, account.subjects(), smtp.mails) == ({"COMPLETED": 2}, ["real"], [])
    assert len(list(odf_test.folder.glob("mail/*.eml"))) == 2


def test_a_sweep_reaches_neither(desk, account, smtp):
    assert fault_sweep(desk, {"desk": [{}]}).cases
    assert (account.subjects(), smtp.mails) == (["real"], [])


def test_a_test_reaches_the_servers_that_it_names(odf_test, desk, account, smtp):
    odf_test.load(desk, imapHost="127.0.0.1", smtp_host="127.0.0.1").run_until_idle()
    assert (account.subjects(), len(smtp.mails)) == ([], 1)


def test_a_test_asks_no_real_token_endpoint(odf_test, desk, account, clock):
    with TokenServer().reset(clock, account.user) as tokens, (desk / "usecase.properties").open("a") as file:
        print(f"imapLogin=microsoft\nmailClientId=app\nmailTokenUrl={tokens.url}", file=file, flush=True)
        with pytest.raises(OdfFrameworkException, match="give it a mailTokenUrl"):
            odf_test.load(desk, imapHost="127.0.0.1").run_until_idle()
    assert tokens.requests == []
