"""An IMAP mailbox as the source of an input monitor."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from injector import singleton

from odf.core import BusinessError, RetryRequiredException, TaskError, UsageError
from odf.engine import Attempt, Engine, current_attempt, once, running_attempt
from odf.loading.isolation import is_shut_out
from odf.transaction import Input
from odf_mail.bookmark import Bookmark, MissedPoll, Release, Withheld
from odf_mail.errors import Interrupted, Unreachable
from odf_mail.listing import list_new, locate
from odf_mail.login import Login
from odf_mail.settings import ImapSettings

if TYPE_CHECKING:
    from odf_mail.folder import Folder
    from odf_mail.imap import Connection

T = TypeVar("T")
PAUSE = 30


@singleton
class Mailbox:
    """The IMAP mailbox that the settings name, for a monitor of your own.

    Call `poll`, `read` and `acknowledge` from the monitor's `poll`, `take` and `acknowledge`.
    """

    def __init__(self, settings: ImapSettings, engine: Engine) -> None:
        self._settings, self._engine = settings, engine
        self._is_shut_out = is_shut_out(engine, settings, "imapHost")
        self._connection = once(self._open)

    @property
    def configured(self) -> bool:
        """Whether the settings name a server. Under `odf.testing`, only one that the test itself names counts."""
        return bool(self._settings.imap_host) and not self._is_shut_out

    def poll(self, folder: str | None = None) -> list[Input]:
        """Unread mail, and all that came since the last poll. While the server is down, nothing."""
        if self._is_shut_out:
            return []
        attempt, folder = current_attempt(), folder or self._settings.imap_folder
        before = Bookmark.load(attempt, self._cell(attempt, folder))
        try:
            listing = partial(list_new, bookmark=before, max_bytes=self._settings.imap_max_bytes)
            found, after = self._connection().use(folder, listing)
        except (Unreachable, Interrupted) as error:
            self._engine.log.warning("The mailbox can't be read, and will be polled again: {}", error)
            attempt.writes.append(MissedPoll(before.cell, self._engine.mask(error.message)))
            return []
        attempt.writes.append(after)
        if still := sorted(set(before.withheld).intersection(after.withheld)):
            attempt.writes.append(Withheld(before.cell, still))
        return found

    def read(self, item: Input, folder: str | None = None) -> bytes:
        """The whole mail as it was received. It stays unread."""
        return self._patiently(folder, partial(self._download, item))

    def acknowledge(self, item: Input, folder: str | None = None) -> None:
        """Mark the mail as read, and move it if `imapMoveTo` is set."""

        def mark(selected: "Folder") -> None:
            if uids := list(locate(selected, item)):
                selected.mark(uids, self._settings.imap_move_to)
                if attempt := running_attempt():
                    attempt.writes.append(Release(self._cell(attempt, selected.name), selected.validity, uids))

        self._patiently(folder, mark)

    def _cell(self, attempt: Attempt, folder: str) -> str:
        return f"mailbox:{attempt.token.process}:{self._settings.imap_user}@{self._settings.imap_host}/{folder}"

    def _open(self) -> "Connection":
        if not self.configured:
            raise UsageError(f"set imapHost and imapUser{' in the test' * self._is_shut_out} to read a mailbox")
        from odf_mail.imap import Connection

        connection = Connection(self._settings, Login(self._engine, self._settings))
        self._engine.on_close.append(connection.close)
        return connection

    def _patiently(self, folder: str | None, work: "Callable[[Folder], T]") -> T:
        try:
            return self._connection().use(folder or self._settings.imap_folder, work)
        except Unreachable as error:
            self._engine.log.warning("The mailbox can't be reached; trying again in {} s: {}", PAUSE, error)
            raise RetryRequiredException(PAUSE) from None

    def _download(self, item: Input, folder: "Folder") -> bytes:
        for _ in range(2):
            if not (found := locate(folder, item)):
                message = "the mail was moved or deleted before it was read; put it back and retry"
                raise BusinessError("MAIL_GONE", message)
            uid, size = next(iter(found.items()))
            if size > (limit := self._settings.imap_max_bytes):
                raise BusinessError("MAIL_TOO_LARGE", f"the mail has {size:,} bytes, and imapMaxBytes is {limit:,}")
            if (content := folder.fetch(uid) or b"") or not size:
                return content
            folder.refresh()  # a server may go on listing a mail that another client has deleted
        raise TaskError("MAIL_UNREADABLE", f"the server lists the mail with UID {uid}, and does not hand it out")
