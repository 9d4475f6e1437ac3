import random

import pytest
from mail_samples import mail, taken
from mail_servers import PASSWORD
from odf_mail import MailMonitorTask, listing

from odf.core import OdfFrameworkException, Process, SingleResult, UsageError


@pytest.mark.parametrize("security", ["tls", "starttls", "none"])
def test_unread_mail_is_taken_once_and_marked(watch, account, security):
    account.receive(mail("old"), flags=[rb"\Seen"])
    account.receive(mail("deleted"), flags=[rb"\Deleted"])
    account.receive(mail("a"), mail("b"))
    settings = {} if security == "tls" else {"imapSecurity": security.upper(), "imapPort": account.server.plain_port}
    odf = watch(**settings)
    assert taken(odf) == taken(watch(**settings)) == ["a", "b"]
    assert account.subjects("UNSEEN") == ["deleted"]
    assert [record.reference for record in odf.records()] == ["a@example.test", "b@example.test"]


def test_a_mail_is_marked_only_after_its_commit(watch, account):
    seen = []
    account.receive(mail("a"))
    odf = watch({"acknowledge": lambda: seen.append((odf.records()[0].variables["subject"], account.subjects()))})
    assert taken(odf) == ["a"]
    assert seen == [("a", ["a"])]


def test_a_mail_that_fails_stays_unread_and_holds_up_no_other(watch, account):
    account.receive(mail("bad"), mail("good"))
    odf = watch(refuse=["bad"])
    assert taken(odf) == taken(odf) == ["good"]
    assert (account.subjects(), len(odf.errors())) == (["bad"], 1)
    fixed = watch()
    fixed.retry(odf.errors()[0].id)
    assert (taken(fixed), account.subjects()) == (["bad", "good"], [])


def test_a_mail_that_someone_opens_before_the_next_poll_is_still_taken(watch, account):
    assert taken(watch()) == []
    account.receive(mail("peeked at"), flags=[rb"\Seen"])
    assert taken(watch()) == ["peeked at"]


def test_marking_mail_unread_takes_it_only_if_it_was_never_taken(watch, account):
    account.receive(mail("old"), flags=[rb"\Seen"])
    account.receive(mail("new"))
    odf = watch()
    assert taken(odf) == ["new"]
    with account.client() as client:
        client.remove_flags(client.search(), [rb"\Seen"])
    assert taken(odf) == ["new", "old"]


def test_different_mails_with_one_message_id_or_none_are_all_taken(watch, account):
    account.receive(*[mail("scan", f"page {n}", message_id=n > 2 and "same") for n in (1, 2, 3, 4, 4)])
    assert taken(watch(), field="text") == ["page 1", "page 2", "page 3", "page 4"]


def test_a_backlog_is_taken_in_portions(watch, account, monkeypatch):
    monkeypatch.setattr(listing, "MAX_PER_POLL", 3)
    odf = watch()
    odf.run_until_idle()
    account.receive(*map(mail, "abcd"))
    account.receive(*map(mail, "efgh"), flags=[rb"\Seen"])
    assert taken(odf) == list("abcdefgh")


@pytest.mark.parametrize("moment", ["take", "acknowledge", "later"])
def test_a_changed_uidvalidity_neither_loses_nor_doubles_mail(watch, account, moment):
    account.receive(*[mail(name, name) for name in "abcx"], folder="Invoices")
    odf = watch({moment: lambda: account.renumber("Invoices")}, refuse=["x"], imapFolder="Invoices")
    assert taken(odf) == list("abc")
    assert account.subjects(folder="Invoices") == ["x"]
    account.receive(mail("d"), folder="Invoices")
    account.renumber("Invoices")
    assert taken(odf) == list("abcd")
    assert (len(odf.records()), account.subjects(folder="Invoices")) == (5, ["x"])


@pytest.mark.parametrize("seed", range(2))
def test_every_mail_is_taken_once_whatever_befalls_the_server(watch, account, seed):
    chance, sent = random.Random(seed), []
    mishaps = [account.server.kick, lambda: account.renumber("Invoices"), lambda: None]
    for _ in range(4):
        new = [f"m{len(sent) + n:02}" for n in range(chance.randint(1, 3))]
        account.receive(*map(mail, new), folder="Invoices")
        sent += new
        odf = watch({moment: chance.choice(mishaps) for moment in ("take", "acknowledge")}, imapFolder="Invoices")
        assert taken(odf) == sent
        odf.close()
    assert account.subjects(folder="Invoices") == []


def test_an_outage_is_waited_out_with_one_alert(watch, account, clock):
    account.receive(mail("before"))
    odf = watch(errorHandlingModule="fail-fast")
    assert taken(odf) == ["before"]
    account.receive(mail("during"))
    account.server.stop()
    for _ in range(4):
        assert taken(odf) == ["before"]
        clock.advance(7200)
    assert [event.kind for event in odf.events() if event.is_alert] == ["alert.mailbox_unreachable"]
    account.server.start()
    assert (taken(odf), odf.errors()) == (["before", "during"], [])


@pytest.mark.parametrize("moment", ["take", "acknowledge"])
def test_an_outage_in_the_middle_of_a_mail_fails_nothing(watch, account, moment):
    account.receive(mail("a"))
    odf = watch({moment: account.server.stop}, errorHandlingModule="fail-fast")
    assert taken(odf, wait=100) == []
    account.server.start()
    assert (taken(odf, wait=100), odf.errors(), account.subjects()) == (["a"], [], [])


def test_a_mail_that_vanishes_is_an_error_until_it_is_put_back(watch, account):
    def remove():
        with account.client() as client:
            client.delete_messages(client.search())
            client.expunge()

    account.receive(mail("a"))
    odf = watch({"take": remove})
    assert (taken(odf), [error.code for error in odf.errors()]) == ([], ["MAIL_GONE"])
    account.receive(mail("a"))
    odf.retry(odf.errors()[0].id)
    assert (taken(odf), len(odf.records()), account.subjects()) == (["a"], 1, [])


def test_a_mail_past_the_limit_fails_by_itself(watch, account):
    account.receive(mail("huge", "x" * 900), mail("small"))
    odf = watch(imapMaxBytes=500)
    assert (taken(odf), [error.code for error in odf.errors()]) == (["small"], ["MAIL_TOO_LARGE"])
    odf = watch()
    odf.retry(odf.errors()[0].id)
    assert (taken(odf), account.subjects()) == (["huge", "small"], [])


def test_raw_bytes_in_headers_are_taken(watch, account):
    account.receive(b"Message-ID: <\xff\xfe@x>\r\nSubject: odd\r\n\r\nHello\r\n")
    assert taken(watch()) == ["odd"]


def test_taken_mail_can_be_moved(watch, account):
    account.receive(mail("a"), mail("bad"), folder="Eingänge")
    assert taken(watch(refuse=["bad"], imapFolder="Eingänge", imapMoveTo="Erledigt ✓")) == ["a"]
    assert (account.subjects("ALL", "Eingänge"), account.subjects("SEEN", "Erledigt ✓")) == (["bad"], ["a"])


def test_two_monitors_watch_two_folders(start, account):
    def process(name):
        class Monitor(MailMonitorTask):
            folder = name

            def take_mail(self, mail, transaction):
                return {"subject": f"{mail['Subject']} in {name}"} if mail["Subject"] != "spam" else SingleResult()

        return Process(name, [Monitor])

    account.receive(mail("a"), mail("spam"), folder="Orders")
    account.receive(mail("b"), folder="Returns")
    odf = start(process("Orders"), process("Returns"), **account.settings)
    odf.run_until_idle()
    assert {record.variables.get("subject") for record in odf.records()} == {"a in Orders", None, "b in Returns"}
    assert account.subjects(folder="Orders") == account.subjects(folder="Returns") == []


def test_a_password_may_have_any_letters(watch, account, monkeypatch):
    other = account.server.new_account("pässwörd-密码")
    monkeypatch.setenv("ODF_SECRET_IMAP_PASSWORD", other.password)
    other.receive(mail("a"))
    assert taken(watch(**other.settings)) == ["a"]


@pytest.mark.parametrize(
    ("wrong", "advice"),
    [
        ({"mailCaFile": ""}, "certificate is not trusted"),
        ({"mailCaFile": "", "imapSecurity": "starttls", "imapPort": None}, "certificate is not trusted"),
        ({"imapHost": "127.1"}, "Hostname mismatch"),
        ({"imapPort": None}, "try imapSecurity=starttls"),
        ({"imapUser": "nobody"}, "refused the login of 'nobody'"),
        ({"imapFolder": "Invoices"}, "has no folder 'Invoices'; it has: INBOX"),
    ],
)
def test_a_wrong_setting_stops_the_process_until_it_is_put_right(watch, account, wrong, advice):
    account.receive(mail("a"))
    odf = watch(**{key: account.server.plain_port if value is None else value for key, value in wrong.items()})
    with pytest.raises(OdfFrameworkException, match=advice):
        odf.run_until_idle()
    assert PASSWORD not in odf.errors()[0].trace
    odf = watch()
    odf.resume()
    assert taken(odf) == ["a"]


@pytest.mark.parametrize(
    ("wrong", "advice"),
    [
        ({"imapHost": "mail.invalid", "imapSecurity": "none"}, "would send the password unencrypted"),
        ({"imapHost": "127.0.0.1:993"}, "give the port as imapPort"),
        ({"imapUser": ""}, "set imapUser"),
        ({"imapMoveTo": "inbox"}, "must differ"),
    ],
)
def test_unsafe_or_incomplete_settings_are_refused_at_start(watch, wrong, advice):
    with pytest.raises(UsageError, match=advice):
        watch(**wrong)
