import random
from email import message_from_bytes, policy

import pytest
from mail_servers import PASSWORD, SmtpServer
from odf_mail import Mailer

from odf.core import BotTask, Process, Step, TaskInput, UsageError
from odf.recovery import Fallback, Retry

TO = "ann@example.test"
HEADERS = {"From", "To", "Subject", "Message-ID", "Date", "Auto-Submitted", "MIME-Version", "Content-Type"}


class Send(BotTask):
    def __init__(self, record: TaskInput, mailer: Mailer):
        self.record, self.mailer = record, mailer

    def run(self):
        plain = {"to": TO, "subject": "Report", "text": "Hello"}
        return {"ids": [self.mailer.send(**plain | mail) for mail in self.record["mails"]]}


@pytest.fixture
def serve(tmp_path):
    servers = []

    def serve(*args, **options):
        servers.append(SmtpServer(tmp_path, *args, **options).start())
        return servers[-1]

    yield serve
    for server in servers:
        server.stop()


@pytest.fixture
def server(serve):
    return serve("none")


@pytest.fixture
def send(start):
    def send(settings, *mails, recovery=None, records=1):
        step = Step(Send, recovery=recovery or [Retry()])
        odf = start(Process("send", [step]), errorHandlingModule="persisting", **settings)
        odf.submit("send", [{"mails": mails or [{}]}] * records)
        odf.run_until_idle(wait=3600)
        return odf

    return send


@pytest.mark.parametrize(("security", "password"), [("tls", None), ("starttls", PASSWORD), ("starttls", "pässwörd")])
def test_a_mail_arrives_whole(serve, send, monkeypatch, security, password):
    server = serve(security, password)
    monkeypatch.setenv("ODF_SECRET_SMTP_PASSWORD", password or "unused")
    mail = {
        "to": ['"Müller, Jörg" <joerg@bücher.test>', TO], "cc": "cc@example.test", "bcc": "hidden@example.test",
        "subject": "Größe: 5 €", "text": "Grüße\n.\nFrom here on", "html": "<p>Grüße</p>",
        "attachments": {"Prüfung.csv": "a;ß\n"},
    }  # fmt: skip
    odf = send(server.settings, mail)
    [envelope], [got] = server.envelopes, server.mails
    assert envelope.rcpt_tos == [TO, "cc@example.test", "hidden@example.test", "joerg@xn--bcher-kva.test"]
    assert envelope.content.isascii() and b"hidden" not in envelope.content
    assert (got["Subject"], got["To"].addresses[0].display_name) == ("Größe: 5 €", "Müller, Jörg")
    assert got.get_body(["plain"]).get_content().splitlines() == ["Grüße", ".", "From here on"]
    assert got.get_body(["html"]).get_content().strip() == "<p>Grüße</p>"
    assert [(part.get_filename(), part.get_content()) for part in got.iter_attachments()] == [("Prüfung.csv", "a;ß\n")]
    assert odf.records()[0].variables["ids"] == [got["Message-ID"]]


def test_each_mail_has_its_own_message_id_and_keeps_it_on_a_retry(server, send):
    server.replies = ["250 OK", "drop"]
    send(server.settings, {}, {}, records=2)
    ids = [mail["Message-ID"] for mail in server.mails]
    assert ids[:2] == ids[4:]
    assert len(set(ids)) == 4


def test_mails_share_a_connection_until_the_server_ends_it(server, send, monkeypatch):
    monkeypatch.setattr("odf_mail.smtp.KEEP_FOR", 3600)
    server.replies = ["250 OK", "250 Bye"]
    odf = send(server.settings, records=4)
    first, second, third, fourth = (envelope.peer for envelope in server.envelopes)
    assert first == second != third == fourth
    assert "step.failed" not in [event.kind for event in odf.events()]


@pytest.mark.parametrize("reply", ["drop", "what?", "250 " + "x" * 9000], ids=["none", "garbled", "too long"])
def test_an_unconfirmed_mail_is_not_sent_another_way(server, send, reply):
    class Other(BotTask):
        def run(self):
            return None

    server.replies = [reply]
    [error] = send(server.settings, recovery=[Fallback(Other)]).errors()
    assert error.in_doubt
    assert "its outcome is unknown" in error.message


def test_a_passing_refusal_is_retried_and_a_lasting_one_is_not(server, send):
    server.replies = ["451 try later", "554 looks like spam"]
    [error] = send(server.settings).errors()
    assert (error.code, error.attempts) == ("SMTP_554", 2)
    assert "looks like spam" in error.message


def test_a_server_that_is_down_is_retried(server, send):
    server.stop()
    [error] = send(server.settings).errors()
    assert (error.code, error.attempts) == ("SMTP_CONNECTION", 6)


def test_one_unknown_recipient_sends_the_mail_to_nobody(server, send):
    server.unknown = {"gone@example.test"}
    [error] = send(server.settings, {"to": [TO, "gone@example.test"]}).errors()
    assert ("gone@example.test" in error.message, server.mails) == (True, [])


@pytest.mark.parametrize(
    ("security", "wrong", "code"),
    [
        ("tls", {"mailCaFile": ""}, "SMTP_TLS"),
        ("starttls", {"mailCaFile": ""}, "SMTP_TLS"),
        ("starttls", {"smtpSecurity": "tls"}, "SMTP_TLS"),
        ("none", {"smtpSecurity": ""}, "SMTP_UNSUPPORTED"),
    ],
)
def test_nothing_is_sent_without_verified_tls(serve, send, security, wrong, code):
    server = serve(security)
    [error] = send(server.settings | wrong).errors()
    assert (error.code, error.attempts, server.mails) == (code, 1, [])


def test_a_wrong_password_is_tried_once(serve, send, monkeypatch):
    monkeypatch.setenv("ODF_SECRET_SMTP_PASSWORD", "not-the-password")
    [error] = send(serve("starttls", PASSWORD).settings).errors()
    assert (error.code, error.attempts) == ("SMTP_535", 1)


def test_a_records_text_adds_no_header(server, send):
    chance = random.Random(1)
    pieces = [
        "\r\n",
        "\n",
        "\r",
        "\u2028",
        "\0",
        "Bcc: x@example.test",
        "=?utf-8?q?=0AX-Added:_1?=",
        "é",
        '"',
        "w" * 99,
    ]
    texts = pieces + ["".join(chance.choices(pieces, k=12)) for _ in range(30)]
    odf = send(server.settings, *[{"subject": text, "attachments": {f"a{text}": "x"}} for text in texts])
    assert (odf.errors(), len(server.mails)) == ([], len(texts))
    for text, envelope, mail in zip(texts, server.envelopes, server.mails, strict=True):
        [attachment] = mail.iter_attachments()
        assert (set(mail), envelope.rcpt_tos) == (HEADERS, [TO])
        assert all(name.startswith(("Content-", "MIME-")) for name in attachment)
        assert mail["Subject"].split() == text.replace("\0", " ").split()


@pytest.mark.parametrize(
    "to",
    [
        f"{TO}\r\nBcc: x@example.test", f"{TO}, x@example.test", f"{TO} x@example.test", f"{TO}; x@example.test",
        f"=?utf-8?q?x=0ABcc:?= <{TO}>", f"<{TO}> NOTIFY=NEVER", "ann", "ann@", "@example.test", "", "a@[", [None], [],
        None, 7,
    ],
)  # fmt: skip
def test_what_is_not_one_address_is_a_business_error(server, send, to):
    [error] = send(server.settings, {"to": to}).errors()
    assert (error.type, error.code, server.mails) == ("BUSINESS", "INVALID_MAIL_ADDRESS", [])


def test_a_blank_copy_field_means_nobody(server, send):
    send(server.settings, {"cc": None, "bcc": "", "reply_to": None})
    assert server.envelopes[0].rcpt_tos == [TO]


def test_without_a_server_mail_goes_to_the_outbox(send, tmp_path):
    send({"mailFrom": "bot@example.test", "mailOutbox": str(tmp_path / "outbox")})
    [file] = (tmp_path / "outbox").glob("*.eml")
    assert message_from_bytes(file.read_bytes(), policy=policy.default)["To"] == TO


@pytest.mark.parametrize(
    ("settings", "advice"),
    [
        ({"mailFrom": TO}, "set smtpHost"),
        ({"smtpHost": "127.0.0.1"}, "mailFrom"),
        ({"smtpHost": "127.0.0.1", "mailFrom": "bot"}, "mailFrom must be one mail address"),
        ({"smtpHost": "mail.invalid", "mailFrom": TO, "smtpUser": "bot", "smtpSecurity": "none"}, "unencrypted"),
    ],
)
def test_unsafe_or_incomplete_settings_are_refused_at_start(start, settings, advice):
    with pytest.raises(UsageError, match=advice):
        start(Process("send", [Send]), **settings)


@pytest.mark.parametrize(
    ("domain", "sent_to"),
    [
        ("straße.test", "xn--strae-oqa.test"),
        ("σοφός.test", "xn--0xagbn4a.test"),
        ("a\u200db.test", None),
        ("a..test", None),
    ],
)
def test_a_domain_never_becomes_another(server, send, domain, sent_to):
    odf = send(server.settings, {"to": f"ann@{domain}"})
    reached = [envelope.rcpt_tos for envelope in server.envelopes] + [error.code for error in odf.errors()]
    assert reached == [[f"ann@{sent_to}"] if sent_to else "INVALID_MAIL_ADDRESS"]


@pytest.mark.parametrize(
    ("name", "greeting"),
    [("bot01", "[127.0.0.1]"), ("Jörgs-Mac.local", "[127.0.0.1]"), ("bot01.example.test", "bot01.example.test")],
)
def test_the_greeting_has_a_full_name_or_an_address(server, send, monkeypatch, name, greeting):
    monkeypatch.setattr("socket.gethostname", lambda: name)
    send(server.settings)
    assert server.envelopes[0].greeting == greeting


def test_any_password_works_where_only_the_login_mechanism_is_offered(serve, send, monkeypatch):
    server = serve("starttls", "pässwörd", auth_exclude_mechanism=["PLAIN"])
    monkeypatch.setenv("ODF_SECRET_SMTP_PASSWORD", "pässwörd")
    assert (send(server.settings).errors(), len(server.mails)) == ([], 1)


def test_a_server_with_no_usable_login_is_not_retried(serve, send, monkeypatch):
    server = serve("starttls", PASSWORD, auth_exclude_mechanism=["PLAIN", "LOGIN"])
    monkeypatch.setenv("ODF_SECRET_SMTP_PASSWORD", PASSWORD)
    [error] = send(server.settings).errors()
    assert (error.code, error.attempts) == ("SMTP_UNSUPPORTED", 1)


@pytest.mark.parametrize("second", [{}, {"to": "no address"}])
def test_a_first_mail_is_not_sent_again_when_the_second_fails(server, start, second):
    server.replies = ["250 OK", "451 later"]
    step = Step(Send, recovery=[Retry(on=Exception)], repeatable=False)
    odf = start(Process("send", [step]), errorHandlingModule="persisting", **server.settings)
    odf.submit("send", [{"mails": [{"subject": "First"}, second]}])
    odf.run_until_idle(wait=3600)
    assert [mail["Subject"] for mail in server.mails].count("First") == 1
    assert [error.in_doubt for error in odf.errors()] == [True]
