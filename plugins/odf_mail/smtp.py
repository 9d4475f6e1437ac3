"""Hands one mail to an SMTP server, for all of its recipients or none."""

import hmac
import re
import smtplib
import socket
import time
from base64 import b64decode, b64encode
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress

from odf.core import OutcomeUnknown, TaskError
from odf_mail import tls
from odf_mail.errors import LoginRefused
from odf_mail.login import Login
from odf_mail.settings import Security, SmtpSettings

KEEP_FOR = 10
"""Seconds. After longer, a firewall may have dropped the connection without a word."""


class Smtp:
    def __init__(self, settings: SmtpSettings, login: Login) -> None:
        self._settings, self._login, self._server = settings, login, settings.server
        self._trust = tls.trust(settings.mail_ca_file)
        self._idle: deque[tuple[smtplib.SMTP, float]] = deque()

    def deliver(self, sender: str, recipients: list[str], content: bytes) -> None:
        with self._translating(), ExitStack() as on_failure:
            client = self._resume(sender)
            if client is None:
                client = on_failure.enter_context(closing(self._login.connect(self._open)))
                self._expect("the sender", *client.mail(sender))
            on_failure.callback(client.close)
            for recipient in recipients:  # `sendmail` would go on without those that are refused
                self._expect(f"the recipient {recipient}", *client.rcpt(recipient))
            self._transmit(client, content)
            on_failure.pop_all()
        self._idle.append((client, time.monotonic()))

    def try_sender(self, sender: str) -> None:
        """Sign in and begin a mail, and send none."""
        with self._translating(), self._login.connect(self._open) as client:
            self._expect("the sender", *client.mail(sender))

    def close(self) -> None:
        while self._idle:
            with closing(self._idle.pop()[0]) as client, suppress(OSError):
                client.putcmd("QUIT")

    def _resume(self, sender: str) -> smtplib.SMTP | None:
        """Begin the mail on a connection that has just been used, if the server still takes one there."""
        try:
            client, since = self._idle.popleft()
        except IndexError:
            return None
        with suppress(OSError):
            if time.monotonic() < since + KEEP_FOR and client.mail(sender)[0] == 250:
                return client
        client.close()
        return None

    @contextmanager
    def _translating(self) -> Iterator[None]:
        try:
            yield
        except smtplib.SMTPResponseException as error:
            raise self._refusal("the session", error.smtp_code, error.smtp_error) from None
        except smtplib.SMTPNotSupportedError as error:
            raise TaskError("SMTP_UNSUPPORTED", f"{self._server}: {error}", retryable=False) from None
        except OSError as error:
            tls.raise_if_lasting(error, "smtp", self._server)
            raise TaskError("SMTP_CONNECTION", f"{self._server}: {error}") from None

    def _open(self, secret: str) -> smtplib.SMTP:
        settings = self._settings
        place = (settings.smtp_host, settings.port, "unknown")  # the default name takes a DNS look-up
        if settings.security is Security.TLS:
            client: smtplib.SMTP = smtplib.SMTP_SSL(*place, timeout=settings.mail_timeout, context=self._trust)
        else:
            client = smtplib.SMTP(*place, timeout=settings.mail_timeout)
        with ExitStack() as on_failure:
            on_failure.callback(client.close)
            client.local_hostname = _own_name(client)
            if settings.security is Security.STARTTLS:
                client.starttls(context=self._trust)
            client.ehlo_or_helo_if_needed()
            if self._login.user:
                self._log_in(client, secret)
            on_failure.pop_all()
        return client

    def _log_in(self, client: smtplib.SMTP, secret: str) -> None:
        """In one way only. smtplib would try a wrong password in each, and takes only ASCII."""
        login, offered = self._login, client.esmtp_features.get("auth", "").upper().split()
        user, password = login.user.encode(), secret.encode()
        usable = ["XOAUTH2"] if login.is_oauth else ["PLAIN", "LOGIN", "CRAM-MD5"]
        match next((way for way in usable if way in offered), None):
            case "XOAUTH2":
                code, reply = client.docmd("AUTH XOAUTH2", _base64(login.xoauth2(secret)))
            case "PLAIN":
                code, reply = client.docmd("AUTH PLAIN", _base64(b"\0%s\0%s" % (user, password)))
            case "LOGIN":
                code, reply = client.docmd("AUTH LOGIN", _base64(user))
                code, reply = client.docmd(_base64(password)) if code == 334 else (code, reply)
            case "CRAM-MD5":
                code, reply = client.docmd("AUTH CRAM-MD5")
                if code == 334:
                    proof = hmac.new(password, b64decode(reply), "md5").hexdigest().encode()
                    code, reply = client.docmd(_base64(b"%s %s" % (user, proof)))
            case _:
                advice = "; set smtpLogin to sign in by OAuth" * ("XOAUTH2" in offered)
                has = ", ".join(offered) or "no login"
                raise smtplib.SMTPNotSupportedError(f"it offers {has}, and not {' or '.join(usable)}{advice}")
        if code == 334:  # Gmail gives its reason as a challenge, and refuses once that is answered
            code, reply = client.docmd("")
        if code >= 500:
            refusal = self._refusal("the login", code, reply)
            raise LoginRefused(refusal.code, f"{refusal.message}; {login.advice('XOAUTH2' in offered)}")
        self._expect("the login", code, reply)

    def _transmit(self, client: smtplib.SMTP, content: bytes) -> None:
        """Only a 4xx or a 5xx says that the server has not taken the mail."""
        try:
            code, reply = client.data(content)
        except smtplib.SMTPDataError:  # it refused before the content was sent
            raise
        except OSError as error:
            raise self._unconfirmed(str(error)) from None
        if code // 100 not in (2, 4, 5):
            raise self._unconfirmed("its reply can't be read")
        self._expect("the mail", code, reply)

    def _unconfirmed(self, why: str) -> OutcomeUnknown:
        message = f"{self._server} did not confirm the mail ({why}); its outcome is unknown"
        return OutcomeUnknown("SMTP_CONNECTION", message)

    def _expect(self, what: str, code: int, reply: bytes) -> None:
        if not 200 <= code < 300:
            raise self._refusal(what, code, reply)

    def _refusal(self, what: str, code: int, reply: bytes | str) -> TaskError:
        text = reply if isinstance(reply, str) else reply.decode(errors="replace")
        return TaskError(f"SMTP_{code}", f"{self._server} refused {what}: {code} {text}", retryable=code < 500)


def _own_name(client: smtplib.SMTP) -> str:
    """RFC 5321 asks for a full name, or else the address in brackets. Strict relays refuse a bare name."""
    if re.fullmatch(r"([A-Za-z0-9-]+\.)+[A-Za-z]+", name := socket.gethostname()):
        return name
    assert client.sock
    address = client.sock.getsockname()[0].partition("%")[0]
    return f"[IPv6:{address}]" if ":" in address else f"[{address}]"


def _base64(data: bytes) -> str:
    return b64encode(data).decode()
