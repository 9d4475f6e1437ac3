"""Hands one mail to an SMTP server, for all of its recipients or none."""

import smtplib
import socket
import time
from base64 import b64encode
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress

from odf.core import OutcomeUnknown, TaskError
from odf_mail import tls
from odf_mail.settings import Security, SmtpSettings

KEEP_FOR = 10
"""Seconds. After longer, a firewall may have dropped the connection without a word."""


class Smtp:
    def __init__(self, settings: SmtpSettings, password: Callable[[], str]) -> None:
        self._settings, self._password = settings, password
        self._server = f"{settings.smtp_host}:{settings.port}"
        self._trust = tls.trust(settings.mail_ca_file)
        self._idle: deque[tuple[smtplib.SMTP, float]] = deque()

    def deliver(self, sender: str, recipients: list[str], content: bytes) -> None:
        with self._translating(), ExitStack() as on_failure:
            client = self._resume(sender)
            if client is None:
                client = on_failure.enter_context(closing(self._connect()))
                self._greet(client)
                self._expect("the sender", *client.mail(sender))
            on_failure.callback(client.close)
            for recipient in recipients:  # `sendmail` would go on without those that are refused
                self._expect(f"the recipient {recipient}", *client.rcpt(recipient))
            self._transmit(client, content)
            on_failure.pop_all()
        self._idle.append((client, time.monotonic()))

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
            what = "the login" if isinstance(error, smtplib.SMTPAuthenticationError) else "the session"
            raise self._refusal(what, error.smtp_code, error.smtp_error) from None
        except smtplib.SMTPNotSupportedError as error:
            raise TaskError("SMTP_UNSUPPORTED", f"{self._server}: {error}", retryable=False) from None
        except OSError as error:
            tls.raise_if_lasting(error, "smtp", self._server)
            raise TaskError("SMTP_CONNECTION", f"{self._server}: {error}") from None

    def _connect(self) -> smtplib.SMTP:
        settings = self._settings
        place = (settings.smtp_host, settings.port, socket.gethostname())  # the default name takes a DNS look-up
        if settings.security is Security.TLS:
            return smtplib.SMTP_SSL(*place, timeout=settings.mail_timeout, context=self._trust)
        return smtplib.SMTP(*place, timeout=settings.mail_timeout)

    def _greet(self, client: smtplib.SMTP) -> None:
        if self._settings.security is Security.STARTTLS:
            client.starttls(context=self._trust)
        client.ehlo_or_helo_if_needed()
        if user := self._settings.smtp_user:
            password = self._password()
            if (user + password).isascii():
                client.login(user, password)
            else:  # `login` takes ASCII only
                plain = b64encode(f"\0{user}\0{password}".encode()).decode()
                self._expect("the login", *client.docmd("AUTH PLAIN", plain))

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
