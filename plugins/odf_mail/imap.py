"""One IMAP connection, opened when needed and again when it breaks."""

import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from imaplib import IMAP4
from ssl import SSLContext
from typing import Any, TypeVar

from imapclient import IMAPClient

from odf.core import TaskError
from odf_mail import tls
from odf_mail.errors import Interrupted, LoginRefused, Unreachable, will_pass
from odf_mail.folder import Folder
from odf_mail.login import Login
from odf_mail.settings import ImapSettings, Security

T = TypeVar("T")


class Connection:
    def __init__(self, settings: ImapSettings, login: Login) -> None:
        self._settings, self._login, self._server = settings, login, settings.server
        self._client: Any = None
        self._selected: Folder | None = None
        self._lock = threading.Lock()

    def use(self, folder: str, work: Callable[[Folder], T]) -> T:
        """Run `work`, and once more on a new connection if it is cut off."""
        with self._lock:
            if self._client:
                with suppress(Interrupted, Unreachable):
                    return self._try(folder, work)
            self._connect()
            with suppress(Interrupted):
                return self._try(folder, work)
            self._connect()
            return self._try(folder, work)

    def close(self) -> None:
        client, self._client, self._selected = self._client, None, None
        if client:
            with suppress(OSError, IMAP4.error):
                client.shutdown()

    def _try(self, name: str, work: Callable[[Folder], T]) -> T:
        kept, self._selected = self._selected, None  # after any failure it is selected again
        folder = kept if kept and kept.name == name else None
        try:
            folder = folder or Folder(self._client, self._server, name)
            result = work(folder)
        except (OSError, IMAP4.error) as error:
            self.close()
            kind = Unreachable if folder is None or will_pass(error) else Interrupted
            raise kind(f"{self._server}: {error}") from None
        self._selected = folder
        return result

    @cached_property
    def _trust(self) -> SSLContext:
        return tls.trust(self._settings.mail_ca_file)

    def _connect(self) -> None:
        try:
            self._login.connect(self._open)
        except (OSError, IMAP4.error) as error:
            tls.raise_if_lasting(error, "imap", self._server)
            raise Unreachable(f"{self._server}: {error}") from None

    def _open(self, secret: str) -> None:
        settings = self._settings
        self._client = IMAPClient(
            settings.imap_host, settings.port, ssl=settings.security is Security.TLS, ssl_context=self._trust,
            timeout=settings.mail_timeout,
        )  # fmt: skip
        try:
            if settings.security is Security.STARTTLS:
                self._start_tls()
            self._log_in(secret)
        except BaseException:
            self.close()
            raise

    def _start_tls(self) -> None:
        if not self._client.has_capability("STARTTLS"):
            raise TaskError("IMAP_TLS", f"{self._server} does not offer STARTTLS", retryable=False)
        self._client.starttls(self._trust)

    def _log_in(self, secret: str) -> None:
        client, login = self._client, self._login
        takes_oauth = client.has_capability("AUTH=XOAUTH2")
        try:
            if login.is_oauth:
                answers = iter([login.xoauth2(secret)])  # a second challenge is an error, to be answered with nothing
                client.sasl_login("XOAUTH2", lambda _: next(answers, b""))
            elif (login.user + secret).isascii() and not _wants_plain(client):
                client.login(login.user, secret)
            else:
                client.plain_login(login.user, secret)
        except IMAP4.error as error:
            if isinstance(error.__context__, IMAP4.abort) or will_pass(error):
                raise
            advice = "it does not offer XOAUTH2" if login.is_oauth and not takes_oauth else login.advice(takes_oauth)
            message = f"{self._server} refused the login of '{login.user}' ({error}); {advice}"
            raise LoginRefused("IMAP_LOGIN", message) from None


def _wants_plain(client: IMAPClient) -> bool:
    return bool(client.has_capability("LOGINDISABLED") and client.has_capability("AUTH=PLAIN"))
