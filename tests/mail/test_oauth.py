import json
import logging
import subprocess
import sys
from pathlib import Path

import pytest
from joserfc.jwk import RSAKey
from mail_samples import mail, taken
from mail_servers import Authority
from oauth_servers import CLIENT_SECRET, DAY, OauthDovecot, OauthSmtpServer, TokenServer
from odf_mail import Mailer
from odf_mail.settings import ImapSettings
from servers import free_port

from odf.app import Odf
from odf.core import BotTask, OdfFrameworkException, Process, UsageError
from odf.recovery import Retry
from odf.secrets import Secrets


@pytest.fixture(scope="module")
def servers():
    with TokenServer() as tokens, OauthDovecot(tokens) as dovecot:
        yield tokens, dovecot


@pytest.fixture
def account(servers, monkeypatch):
    tokens, dovecot = servers
    account = dovecot.new_account()
    account.settings |= {"imapLogin": "microsoft", "mailClientId": "app", "mailTokenUrl": tokens.url}
    monkeypatch.setenv("ODF_SECRET_MAIL_CLIENT_SECRET", CLIENT_SECRET)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return account


@pytest.fixture
def tokens(servers, account, clock):
    return servers[0].reset(clock, account.user)


@pytest.fixture
def smtp(tokens, tmp_path):
    server = OauthSmtpServer(tmp_path, tokens).start()
    server.settings |= {"smtpLogin": "microsoft", "mailClientId": "app", "mailTokenUrl": tokens.url}
    yield server
    server.stop()


class Send(BotTask):
    recovery = (Retry(),)

    def __init__(self, mailer: Mailer):
        self.mailer = mailer

    def run(self):
        self.mailer.send("ann@example.test", "Report", "Hello")


@pytest.fixture
def sender(start, smtp, monkeypatch):
    monkeypatch.setattr("odf_mail.smtp.KEEP_FOR", 0)  # so that each mail signs in
    return lambda **settings: start(
        Process("send", [Send]), errorHandlingModule="persisting", **smtp.settings | settings
    )


def send(odf):
    odf.submit("send", [{}])
    odf.run_until_idle(wait=60)
    return [error.code for error in odf.errors()]


@pytest.fixture(scope="module")
def key():
    return RSAKey.generate_key(2048)


@pytest.mark.parametrize(
    ("login", "secret", "imap_scope", "smtp_scope"),
    [
        ("microsoft", "client", "https://outlook.office365.com/.default", "https://outlook.office365.com/.default"),
        (
            "Microsoft",
            "refresh",
            "https://outlook.office.com/IMAP.AccessAsUser.All offline_access",
            "https://outlook.office.com/SMTP.Send offline_access",
        ),
        ("google", "refresh", None, None),
        ("google", "account", "https://mail.google.com/", "https://mail.google.com/"),
        ("oauth", "client", None, None),
    ],
)
def test_each_grant_reads_and_sends(
    watch, sender, account, smtp, tokens, key, monkeypatch, tmp_path, login, secret, imap_scope, smtp_scope
):
    if secret == "refresh":
        monkeypatch.setenv("ODF_SECRET_MAIL_REFRESH_TOKEN", tokens.new_refresh_token())
    if secret == "account":
        tokens.key, file = key, {"client_email": "app@example.test", "private_key": key.as_pem(private=True).decode()}
        monkeypatch.setenv("ODF_SECRET_MAIL_SERVICE_ACCOUNT", json.dumps(file, indent=2))
    account.receive(mail("a"))
    assert taken(watch(imapLogin=login)) == ["a"]
    assert (send(sender(smtpLogin=login, code="sender")), len(smtp.mails)) == ([], 1)
    asked = [request.get("claims", request) for request in tokens.requests]
    assert [one.get("scope") for one in asked] == [imap_scope, smtp_scope]
    if secret == "account":
        assert [(one["iss"], one["sub"], one["aud"]) for one in asked] == [
            ("app@example.test", user, tokens.url) for user in (account.user, "bot")
        ]


def test_a_token_is_kept_and_renewed_before_it_expires(sender, tokens, clock):
    odf, asked = sender(), []
    for minutes in (0, 50, 6, 600):
        clock.advance(minutes * 60)
        assert send(odf) == []
        asked.append(len(tokens.requests))
    assert (asked, tokens.refused) == ([1, 1, 2, 3], 0)


@pytest.mark.parametrize("fate", ["expires", "is revoked"])
def test_a_mailbox_is_read_on_when_its_token_dies(watch, account, tokens, clock, fate):
    odf = watch()
    assert taken(odf) == []
    clock.advance(3700) if fate == "expires" else tokens.tokens.clear()
    account.server.kick()
    account.receive(mail("a"))
    assert (taken(odf), odf.errors(), len(tokens.requests)) == (["a"], [], 2)
    assert tokens.refused == (fate == "is revoked")


def test_a_revoked_token_costs_a_mail_no_attempt(sender, smtp, tokens):
    odf = sender()
    send(odf)
    tokens.tokens.clear()
    assert (send(odf), len(smtp.mails), tokens.refused) == ([], 2, 1)
    assert not [event for event in odf.events() if "fail" in event.kind or "retr" in event.kind]


def test_a_refresh_token_outlives_its_90_days_through_restarts(sender, tokens, clock, monkeypatch, tmp_path):
    monkeypatch.delenv("ODF_SECRET_MAIL_CLIENT_SECRET")  # a public client has none
    monkeypatch.setenv("ODF_SECRET_MAIL_REFRESH_TOKEN", tokens.new_refresh_token())
    for _ in range(3):
        assert send(sender()) == []
        clock.advance(60 * DAY)
    stored = b"".join(file.read_bytes() for file in (tmp_path / "data").rglob("*") if file.is_file())
    assert not [token for token in [*tokens.refresh_tokens, *tokens.tokens] if token.encode() in stored]
    clock.advance(60 * DAY)
    odf = sender()
    assert send(odf) == ["SMTP_LOGIN"]
    assert "invalid_grant: The refresh token has expired" in odf.errors()[0].message
    monkeypatch.setenv("ODF_SECRET_MAIL_REFRESH_TOKEN", tokens.new_refresh_token())
    odf.retry(odf.errors()[0].id)
    assert send(odf) == []


def test_only_recent_tokens_stay_masked_beside_the_secret(sender, tokens, clock, monkeypatch):
    monkeypatch.setenv("ODF_SECRET_MAIL_REFRESH_TOKEN", given := tokens.new_refresh_token())
    odf = sender()
    for _ in range(6):
        clock.advance(3600)
        send(odf)
    first, *_, last = tokens.tokens
    assert odf.get(Secrets).mask(f"{given} {first} {last} {[*tokens.refresh_tokens][-1]}") == f"*** {first} *** ***"


def test_a_refused_secret_stops_the_monitor_until_it_is_put_right(watch, account, tokens, monkeypatch):
    account.receive(mail("a"))
    monkeypatch.setenv("ODF_SECRET_MAIL_CLIENT_SECRET", "an-old-secret")
    odf = watch()
    with pytest.raises(OdfFrameworkException, match=r"refused the sign-in \(invalid_client: Wrong secret \*\*\*\)"):
        odf.run_until_idle(wait=100)
    assert ([error.code for error in odf.errors()], len(tokens.requests)) == (["IMAP_LOGIN"], 1)
    monkeypatch.setenv("ODF_SECRET_MAIL_CLIENT_SECRET", CLIENT_SECRET)
    odf.resume()
    assert taken(odf) == ["a"]


def test_a_new_token_that_the_server_refuses_is_not_tried_again_or_shown(watch, sender, tokens, caplog):
    caplog.set_level(logging.DEBUG)
    tokens.replies = [(200, {"access_token": "token-for-another-mailbox", "token_type": "Bearer"})] * 2
    reader, writer = watch(), sender(code="sender")
    with pytest.raises(OdfFrameworkException, match="check that the application may use this mailbox"):
        reader.run_until_idle(wait=100)
    assert (send(writer), len(tokens.requests), tokens.refused) == (["SMTP_535"], 2, 2)
    assert "Token *** not accepted" in writer.errors()[0].message
    told = "".join(error.model_dump_json() for error in reader.errors() + writer.errors()) + caplog.text
    assert "token-for-another-mailbox" not in told and CLIENT_SECRET not in told


@pytest.mark.parametrize(
    "reply",
    [(503, "down"), (429, {"error": "slow_down"}), (400, {"error": "temporarily_unavailable"}), (200, "<html>")],
)
def test_a_busy_token_endpoint_is_waited_out(watch, sender, account, smtp, tokens, reply):
    account.receive(mail("a"))
    tokens.replies = [reply]
    odf = watch(errorHandlingModule="fail-fast")
    assert (taken(odf), taken(odf)) == ([], ["a"])
    tokens.replies = [reply]
    assert (send(sender(code="sender")), len(smtp.mails), tokens.replies) == ([], 1, [])


def test_a_token_endpoint_that_is_down_fails_no_monitor(watch, tokens):
    odf = watch(mailTokenUrl=f"http://127.0.0.1:{free_port()}/token", errorHandlingModule="fail-fast")
    assert (taken(odf), odf.errors()) == ([], [])


def test_no_secret_goes_to_an_endpoint_whose_certificate_is_not_trusted(sender, tmp_path, clock):
    (tmp_path / "other").mkdir()
    with TokenServer(Authority(tmp_path / "other").server_context()).reset(clock, "bot") as untrusted:
        assert (send(sender(mailTokenUrl=untrusted.url)), untrusted.requests) == (["SMTP_TLS"], [])


def test_a_password_that_a_server_cannot_take_points_to_oauth(sender, monkeypatch):
    monkeypatch.setenv("ODF_SECRET_SMTP_PASSWORD", "made-up")
    odf = sender(smtpLogin="password")
    assert send(odf) == ["SMTP_UNSUPPORTED"]
    assert "set smtpLogin" in odf.errors()[0].message


@pytest.mark.parametrize(
    ("wrong", "advice"),
    [
        ({"mailClientId": ""}, "needs mailClientId"),
        ({"mailTokenUrl": ""}, "needs mailTenant"),
        ({"mailTokenUrl": "", "imapLogin": "oauth"}, "needs mailTokenUrl"),
        ({"mailTokenUrl": "http://login.invalid/token"}, "unencrypted"),
        ({"imapLogin": "office"}, "microsoft"),
    ],
)
def test_incomplete_settings_are_refused_at_start(watch, wrong, advice):
    with pytest.raises(UsageError, match=advice):
        watch(**wrong)


def test_the_usual_endpoints_are_those_of_the_providers_docs():
    urls = [ImapSettings(imap_login=name, mail_tenant="T").token_url for name in ("microsoft", "google")]
    assert urls == ["https://login.microsoftonline.com/T/oauth2/v2.0/token", "https://oauth2.googleapis.com/token"]


@pytest.mark.slow
def test_check_signs_in_only_on_request_and_changes_nothing(account, smtp, tokens, tmp_path, monkeypatch):
    def check(*options):
        return subprocess.run(
            [Path(sys.executable).with_name("odf"), "-u", desk, "check", *options], capture_output=True, text=True
        )

    desk, both = tmp_path / "desk", tmp_path / "both.pem"
    both.write_bytes(account.server.authority.file.read_bytes() + (tmp_path / "ca.pem").read_bytes())
    settings = account.settings | smtp.settings | {"mailCaFile": both.as_posix()}
    desk.mkdir()
    (desk / "usecase.properties").write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
    (desk / "__init__.py").write_text("from example_usecase import odf_processes, odf_modules")
    monkeypatch.setenv("ODF_INBOX", str(desk))
    monkeypatch.setenv("ODF_OUTBOX", str(desk))
    monkeypatch.setenv("ODF_ERROR_HANDLING_MODULE", "multi-process")
    account.receive(mail("a"))
    Odf.check(desk)
    assert tokens.requests == []
    assert {name: one.works for name, one in Odf.check_sign_ins(desk).items()} == {"IMAP": True, "SMTP": True}
    tokens.replies = [(401, {"error": "invalid_client", "error_description": CLIENT_SECRET})]
    done = check("--sign-in")
    assert done.returncode == 2, done.stderr
    assert f"IMAP: FAILED: {tokens.url} refused the sign-in (invalid_client: ***)" in done.stdout
    assert "as bot; no mail was sent" in done.stdout
    assert (account.subjects(), smtp.mails, (desk / ".odf").exists()) == (["a"], [], False)
