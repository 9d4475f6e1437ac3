import os
import random
import subprocess
import sys

import old_release
import pytest
from mail_samples import file, leaf, mail, multipart, taken
from odf_mail import MailMonitorTask, identity, parse_mail

from odf.core import BotTask, Process, TaskInput

HEAD = b"From: Ann <ann@example.test>\r\nTo: bot@example.test\r\nSubject: Invoice 7\r\n"
DATE, NAME = b"Date: Tue, 1 Jan 2030 10:00:00 +0100\r\n", b"Message-ID: <7@example.test>\r\n"
TEXT, PDF = b"Content-Type: text/plain\r\n\r\nPlease pay.", file("7.pdf", b"%PDF 7")
INVOICE = HEAD + DATE + NAME + multipart("mixed", TEXT, PDF, boundary="one")


def alerts(odf):
    return [event.detail["message"] for event in odf.events() if event.kind == "alert.input_seen"]


def mark_unread(account):
    with account.client() as client:
        client.remove_flags(client.search(), [rb"\Seen"])


def delete_all(account):
    with account.client() as client:
        client.delete_messages(client.search())
        client.expunge()


def test_what_servers_and_scanners_do_to_a_mail_makes_no_new_one(watch, account):
    account.receive(INVOICE)
    odf = watch()
    assert taken(odf) == ["Invoice 7"]
    account.receive(
        b"X-Scanned: clean\r\nReceived: from a by b\r\n" + INVOICE,
        INVOICE.replace(b"Subject: ", b"Subject: [EXTERNAL] ***SPAM 7.1*** "),
        INVOICE.replace(b"Subject: Invoice 7", b"subject: =?utf-8?q?=5BVon_au=C3=9Fen=5D_Invoice?=\r\n 7"),
        INVOICE.replace(b"Ann <ann@", b'"Ann (outside)" <ANN@').replace(b"To: bot@", b"To: alias@"),
        INVOICE.replace(b"10:00:00 +0100", b"09:00:00 +0000 (UTC)").replace(b"ID: <", b"Id:\r\n <"),
        NAME + DATE + HEAD + multipart("mixed", leaf("text/plain", b"Please pay.\n"), PDF),
    )
    assert (taken(odf), odf.errors()) == (["Invoice 7"], [])
    assert alerts(odf) == ["Left out 1 as taken before: 7@example.test"]


def test_mails_that_differ_in_anything_their_sender_wrote_are_all_taken(watch, account):
    bare, forward = INVOICE.replace(NAME, b""), b"Content-Type: message/rfc822\r\n\r\nSubject: %d\r\n\r\nHello"
    mails = [
        INVOICE,
        *[INVOICE.replace(*edit) for edit in [(b"<7@", b"<8@"), (b"ice 7", b"ice 8"), (b"ann@", b"bob@")]],
        *[INVOICE.replace(*edit) for edit in [(b"1 Jan", b"2 Jan"), (b"pay.", b"pay!"), (b"7.pdf", b"8.pdf")]],
        INVOICE.replace(PDF, file("7.pdf", b"%PDF 8")),
        *[INVOICE.replace(b"Subject: ", b"Subject: [Order %d] " % n) for n in (1, 2)],
        *[INVOICE.replace(PDF, forward % n) for n in (1, 2)],
        *[INVOICE[:-8] + b"cut short %d" % n for n in (1, 2)],
        *[bare.replace(b"Subject: ", b"Subject: [%s] " % word) for word in (b"Approved", b"Rejected")],
        *[bare.replace(b"To: bot@", b"To: %s@" % name) for name in (b"north", b"south")],
        *[b"Received: by a id %d\r\n" % n + bare.replace(DATE, b"") for n in (1, 2)],
    ]
    account.receive(*mails)
    odf = watch()
    odf.run_until_idle()
    assert (len(odf.records()), alerts(odf)) == (len(mails), [])


def test_the_stored_key_of_a_mail_never_changes():
    assert (identity.head_digest(parse_mail(INVOICE)), identity.body_digest(INVOICE)) == (
        "7d791dc51a02968b3ad7847b1f9fe2e6",
        "312c7bce46feb6a64473729fd5294934",
    )


@pytest.mark.parametrize("moment", ["take", "acknowledge", "later"])
def test_a_server_that_guesses_sizes_and_rewrites_mail_doubles_none(watch, account, proxy, moment):
    def rescan():
        delete_all(account)
        account.receive(b"X-Scanned: clean\r\n" + INVOICE)

    chance = random.Random(1)
    proxy.rewrites[rb"RFC822.SIZE \d+"] = lambda _: b"RFC822.SIZE %d" % chance.randrange(9000)
    account.receive(INVOICE)
    odf = watch({moment: rescan}, **proxy.settings)
    assert taken(odf) == ["Invoice 7"]
    rescan() if moment == "later" else mark_unread(account)
    assert (taken(odf), odf.errors(), len(alerts(odf))) == (["Invoice 7"], [], 1)


def test_a_mail_that_was_too_large_is_known_once_the_limit_is_raised(watch, account):
    account.receive(*[mail("huge", f"{n}\r\n" * 30_000, "same") for n in (1, 2)])
    odf = watch(imapMaxBytes=500)
    assert (taken(odf), len(odf.errors())) == ([], 2)
    odf = watch()
    odf.retry(*[error.id for error in odf.errors()])
    assert taken(odf) == ["huge"] * 2
    mark_unread(account)
    assert (taken(odf), len(alerts(odf))) == (["huge"] * 2, 1)


@pytest.mark.parametrize("first_poll", [True, False])
def test_a_second_copy_in_the_same_poll_is_not_left_out_silently(watch, account, first_poll):
    odf = watch()
    if not first_poll:
        odf.run_until_idle()
    account.receive(mail("a"), mail("a"))
    assert (taken(odf), len(alerts(odf))) == (["a"], 1)


@pytest.fixture
def pipeline(start, account):
    """Mail is read, paid and filed. `failing` has the steps that fail."""
    failing, paid = set(), []

    class Read(MailMonitorTask):
        def take_mail(self, mail, transaction):
            assert "read" not in failing
            return {"subject": mail.subject}

    class Pay(BotTask):
        def __init__(self, record: TaskInput):
            self.record = record

        def run(self):
            assert "pay" not in failing
            paid.append(self.record["subject"])

    class File(BotTask):
        def run(self):
            assert "file" not in failing

    def abort_at(step, **settings):
        odf = start(Process("mail", [Read, Pay, File]), errorHandlingModule="persisting", **account.settings | settings)
        account.receive(mail("a"))
        failing.add(step)
        odf.run_until_idle()
        odf.abort(odf.errors()[0].id)
        failing.clear()
        return odf, paid

    return abort_at


def move_in(account, source):
    with account.client("Away"), account.client(source) as client:
        client.move(client.search(), "Away")
        client.select_folder("Away")
        client.move(client.search(), "INBOX")


WAYS = {
    "marked unread": mark_unread,
    "moved out and in": lambda account: move_in(account, "INBOX"),
    "sent again": lambda account: account.receive(b"Received: by a\r\n" + mail("a")),
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("step", ["read", "pay"])
def test_an_aborted_mail_is_taken_when_it_is_given_again_and_not_before(pipeline, account, step, way):
    odf, paid = pipeline(step)
    if way != "marked unread":
        assert taken(odf) == []
    elif step == "read":  # it has stayed unread, so a poll must see it as read first
        with account.client() as client:
            client.add_flags(client.search(), [rb"\Seen"])
        assert taken(odf) == []
    WAYS[way](account)
    assert taken(odf) == taken(odf) == paid == ["a"]
    assert (odf.status().transactions, alerts(odf)) == ({"ABORTED": 1, "COMPLETED": 1}, [])


def test_an_aborted_mail_can_be_moved_back_from_its_folder(pipeline, account):
    odf, paid = pipeline("pay", imapMoveTo="Done")
    move_in(account, "Done")
    assert (taken(odf), paid, account.subjects("ALL", "Done")) == (["a"], ["a"], ["a"])


@pytest.mark.parametrize("way", WAYS)
def test_an_aborted_mail_whose_payment_stands_is_left_out_with_an_alert(pipeline, account, way):
    odf, paid = pipeline("file")
    WAYS[way](account)
    assert (taken(odf), taken(odf), paid) == ([], [], ["a"])
    assert alerts(odf) == ["Left out 1 as taken before: a@example.test (aborted, but Pay stands)"]


def test_a_mail_that_is_marked_unread_before_the_next_poll_is_noticed(start, account):
    class Read(MailMonitorTask):
        def take_mail(self, mail, transaction):
            return {"subject": mail.subject}

        def acknowledge(self, item):
            super().acknowledge(item)
            mark_unread(account)

    account.receive(mail("a"))
    odf = start(Process("mail", [Read]), **account.settings)
    assert (taken(odf), taken(odf), len(alerts(odf))) == (["a"], ["a"], 1)


OLD_PROGRAM = """
import os
from odf.core import Process, hookimpl
from odf_mail import MailMonitorTask

class Read(MailMonitorTask):
    def take_mail(self, mail, transaction):
        assert mail["Subject"] != os.environ.get("FAILING")
        names = [part.get_filename() for part in mail.iter_attachments()]
        return {"subject": str(mail["Subject"]), "sender": mail["From"].addresses[0].addr_spec, "names": names}

@hookimpl
def odf_processes():
    return [Process("mail", [Read])]
"""


@pytest.mark.slow
@pytest.mark.parametrize("renumbered", [False, True])
def test_mail_that_the_first_release_took_is_not_taken_again(start, account, database, tmp_path, renumbered):
    release, desk = old_release.unpack(tmp_path / "release"), tmp_path / "desk"
    settings = account.settings | {"imapFolder": "Bills", "errorHandlingModule": "persisting", "imapMaxBytes": 1000}
    desk.mkdir()
    (desk / "__init__.py").write_text(OLD_PROGRAM)
    (desk / "usecase.properties").write_text("code=desk")
    account.receive(INVOICE, mail("failed"), mail("huge", "x" * 1100), folder="Bills")
    script = (
        "import odf_mail; from odf.app import Odf; assert not hasattr(odf_mail, 'parse_mail')"
        f"\nwith Odf.load({str(desk)!r}, **{settings | database!r}) as bot: bot.run_until_idle()"
    )
    path = {"PYTHONPATH": os.pathsep.join([str(release), str(release / "plugins")]), "FAILING": "failed"}
    subprocess.run([sys.executable, "-P", "-c", script], env=os.environ | path, check=True, capture_output=True)

    odf = start(desk, **settings | {"imapMaxBytes": 5000})
    assert (taken(odf), len(odf.errors())) == (["Invoice 7"], 2)
    with account.client("Bills") as client:
        client.remove_flags(client.search(), [rb"\Seen"])
    if renumbered:
        account.renumber("Bills")
    account.receive(mail("new"), folder="Bills")
    odf.retry(*[error.id for error in odf.errors()])
    assert taken(odf) == ["Invoice 7", "failed", "huge", "new"]
    assert (len(odf.records()), account.subjects(folder="Bills")) == (4, ["Invoice 7"])
    assert "7@example.test" in alerts(odf)[0]
