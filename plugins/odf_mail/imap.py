"""One IMAP connection, opened when needed and again when it breaks."""

import re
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
from odf_mail.errors import Interrupted, Unreachable
from odf_mail.settings import ImapSettings, Security

T = TypeVar("T")
_PASSING = re.compile(r"\[(UNAVAILABLE|INUSE|LIMIT|SERVERBUG)\]")
_LAST_UID = 2**32 - 1  # `n:*` would match the newest mail even when it is below n


class Folder:
    """A selected folder. Its UIDs mean the same for as long as its `validity` stays."""

    def __init__(self, client: IMAPClient, server: str, name: str) -> None:
        self.client, self.name, self._server = client, name, server
        self.refresh()

    def refresh(self) -> None:
        """Select it anew, to be sure of seeing what others have done. A server takes longer, the fuller it is."""
        try:
            about = self.client.select_folder(self.name)
        except IMAP4.error as error:
            if isinstance(error, IMAP4.abort) or self.client.folder_exists(self.name):
                raise
            names = ", ".join(name for _, _, name in self.client.list_folders()[:50])
            message = f"{self._server} has no folder '{self.name}'; it has: {names}"
            raise TaskError("IMAP_FOLDER", message, retryable=False) from None
        self.validity: int = about[b"UIDVALIDITY"]
        self.next_uid: int | None = about.get(b"UIDNEXT")

    def unread_or_from(self, uid: int | None) -> set[int]:
        wanted = ["OR", "UNSEEN", "UID", f"{uid}:{_LAST_UID}"] if uid else ["UNSEEN"]
        return set(self.client.search(["UNDELETED", *wanted]))

    def of_size(self, size: int) -> list[int]:
        return sorted(self.client.search(["NOT", "SMALLER", size, "SMALLER", size + 1]), reverse=True)

    def sizes(self, uids: list[int]) -> dict[int, int]:
        """Of those that still exist."""
        found = self.client.fetch(uids, ["RFC822.SIZE"])
        return {uid: found[uid][b"RFC822.SIZE"] for uid in uids if b"RFC822.SIZE" in found.get(uid, {})}

    def fetch(self, uid: int, section: str = "") -> bytes | None:
        """A mail, or a section of it, without marking it. `None` if the server withholds it."""
        try:
            found = self.client.fetch([uid], [f"BODY.PEEK[{section}]"])
        except IMAP4.abort:
            raise
        except IMAP4.error:
            return None
        content: bytes | None = found.get(uid, {}).get(f"BODY[{section}]".encode())
        return content

    def mark(self, uids: list[int], move_to: str) -> None:
        self.client.add_flags(uids, [rb"\Seen"], silent=True)
        if move_to:
            if not self.client.folder_exists(move_to):
                self.client.create_folder(move_to)
            self.client.move(uids, move_to)


class Connection:
    def __init__(self, settings: ImapSettings, password: Callable[[], str]) -> None:
        self._settings, self._password = settings, password
        self._server = f"{settings.imap_host}:{settings.port}"
        self._client: Any = None
        self._selected: Folder | None = None
        self._lock = threading.Lock()

    def use(self, folder: str, work: Callable[[Folder], T]) -> T:
        """Run `work`, and once more on a new connection if it is cut off."""
        with self._lock:
            with suppress(Interrupted):
                return self._try(folder, work)
            return self._try(folder, work)

    def close(self) -> None:
        client, self._client, self._selected = self._client, None, None
        if client:
            with suppress(OSError, IMAP4.error):
                client.shutdown()

    def _try(self, name: str, work: Callable[[Folder], T]) -> T:
        if not self._client:
            self._connect()
        try:
            folder, self._selected = self._selected, None  # after any failure it is selected again
            if not folder or folder.name != name:
                folder = Folder(self._client, self._server, name)
            result = work(folder)
        except (OSError, IMAP4.error) as error:
            self.close()
            raise Interrupted(f"{self._server}: {error}") from None
        self._selected = folder
        return result

    @cached_property
    def _trust(self) -> SSLContext:
        return tls.trust(self._settings.mail_ca_file)

    def _connect(self) -> None:
        settings, trust = self._settings, self._trust
        try:
            self._client = IMAPClient(
                settings.imap_host, settings.port, ssl=settings.security is Security.TLS, ssl_context=trust,
                timeout=settings.mail_timeout,
            )  # fmt: skip
            if settings.security is Security.STARTTLS:
                self._start_tls()
            self._log_in()
        except (OSError, IMAP4.error) as error:
            self.close()
            tls.raise_if_lasting(error, "imap", self._server)
            raise Unreachable(f"{self._server}: {error}") from None
        except BaseException:
            self.close()
            raise

    def _start_tls(self) -> None:
        if not self._client.has_capability("STARTTLS"):
            raise TaskError("IMAP_TLS", f"{self._server} does not offer STARTTLS", retryable=False)
        self._client.starttls(self._trust)

    def _log_in(self) -> None:
        user, password = self._settings.imap_user, self._password()
        log_in = self._client.login if (user + password).isascii() else self._client.plain_login
        try:
            log_in(user, password)
        except IMAP4.error as error:
            if isinstance(error.__context__, IMAP4.abort) or _PASSING.search(str(error)):
                raise
            # Trying a wrong password at every poll would get the account locked.
            message = f"{self._server} refused the login of '{user}' ({error}); check the secret imap_password"
            raise TaskError("IMAP_LOGIN", message, retryable=False) from None
