"""An IMAP mailbox as the source of an input monitor.

A mail's key is its size and a digest of its content. A UID changes with the folder's UIDVALIDITY, and a Message-ID
may be missing or shared by different mails, so neither says whether a mail was taken before.
"""

from collections.abc import Callable
from email.parser import BytesHeaderParser
from functools import partial
from hashlib import sha256
from typing import TYPE_CHECKING, TypeVar

from injector import singleton

from odf.core import BusinessError, RetryRequiredException, TaskError, UsageError
from odf.engine import Engine, current_attempt, once
from odf.secrets import Secrets
from odf.transaction import Input
from odf_mail.bookmark import Bookmark, MissedPoll
from odf_mail.errors import Interrupted, Unreachable
from odf_mail.settings import ImapSettings

if TYPE_CHECKING:
    from odf_mail.imap import Connection, Folder

T = TypeVar("T")
MAX_PER_POLL = 500
PAUSE = 30
_HINT = "_sys_mail_uid"


@singleton
class Mailbox:
    """Call `poll`, `read` and `acknowledge` from a monitor's `poll`, `take` and `acknowledge`."""

    def __init__(self, settings: ImapSettings, secrets: Secrets, engine: Engine) -> None:
        self._settings, self._secrets, self._engine = settings, secrets, engine
        self._connection = once(self._open)

    @property
    def configured(self) -> bool:
        return bool(self._settings.imap_host)

    def poll(self, folder: str | None = None) -> list[Input]:
        """Unread mail, and all that came since the last poll. While the server is down, nothing."""
        attempt, settings = current_attempt(), self._settings
        folder = folder or settings.imap_folder
        bookmark = Bookmark.load(attempt, f"{settings.imap_user}@{settings.imap_host}/{folder}")
        try:
            found, moved = self._connection().use(folder, partial(self._list, bookmark))
        except (Unreachable, Interrupted) as error:
            self._engine.log.warning("The mailbox can't be read, and will be polled again: {}", error)
            attempt.writes.append(MissedPoll(bookmark.cell, self._engine.mask(error.message)))
            return []
        attempt.writes.append(moved)
        return found

    def read(self, item: Input, folder: str | None = None) -> bytes:
        """The whole mail as it was received. It stays unread."""
        size, limit = _size(item), self._settings.imap_max_bytes
        if size > limit:
            raise BusinessError("MAIL_TOO_LARGE", f"the mail has {size:,} bytes, and imapMaxBytes is {limit:,}")
        return self._patiently(folder, partial(_download, item))

    def acknowledge(self, item: Input, folder: str | None = None) -> None:
        """Mark the mail as read, and move it if `imapMoveTo` is set."""

        def mark(selected: "Folder") -> None:
            if uids := _locate(item, selected):
                selected.mark(uids, self._settings.imap_move_to)

        self._patiently(folder, mark)

    def _open(self) -> "Connection":
        if not self.configured:
            raise UsageError("set imapHost and imapUser to read a mailbox")
        from odf_mail.imap import Connection

        connection = Connection(self._settings, lambda: self._secrets.get("imap_password"))
        self._engine.on_close.append(connection.close)
        return connection

    def _patiently(self, folder: str | None, work: "Callable[[Folder], T]") -> T:
        try:
            return self._connection().use(folder or self._settings.imap_folder, work)
        except Unreachable as error:
            self._engine.log.warning("The mailbox can't be reached; trying again in {} s: {}", PAUSE, error)
            raise RetryRequiredException(PAUSE) from None

    def _list(self, bookmark: Bookmark, folder: "Folder") -> tuple[list[Input], Bookmark]:
        folder.refresh()
        if bookmark.validity != folder.validity:
            bookmark = Bookmark(bookmark.cell, folder.validity, folder.next_uid)
        waiting = folder.unread_or_from(bookmark.next_uid)
        new = sorted(waiting.difference(bookmark.listed))
        batch, later = new[:MAX_PER_POLL], new[MAX_PER_POLL:]
        found = [self._input(folder, uid, size) for uid, size in folder.sizes(batch).items()]
        next_uid = bookmark.next_uid if later else folder.next_uid
        return found, Bookmark(bookmark.cell, folder.validity, next_uid, sorted(waiting.difference(later)))

    def _input(self, folder: "Folder", uid: int, size: int) -> Input:
        section = "HEADER" if size > self._settings.imap_max_bytes else ""
        content, hint = folder.fetch(uid, section), {_HINT: [folder.validity, uid]}
        if content is None:  # it fails in its own transaction, when it is read
            return Input(f"{size}::{folder.validity}.{uid}", hint)
        message_id = BytesHeaderParser().parsebytes(content[:100_000]).get("Message-ID", "")
        reference = str(message_id).strip(" <>\r\n\t") or None
        return Input(_key(size, section, content), hint, reference, until="acknowledged")


def _key(size: int, section: str, content: bytes) -> str:
    return f"{size}:{section}:{sha256(content).hexdigest()[:40]}"


def _size(item: Input) -> int:
    return int(item.key.partition(":")[0])


def _locate(item: Input, folder: "Folder") -> list[int]:
    """By its UID while that holds, else by its content."""
    validity, uid = item.variables.get(_HINT, (None, None))
    if validity == folder.validity and folder.sizes([uid]):
        return [uid]
    folder.refresh()
    size, section = _size(item), item.key.split(":")[1]
    return [uid for uid in folder.of_size(size) if _key(size, section, folder.fetch(uid, section) or b"") == item.key]


def _download(item: Input, folder: "Folder") -> bytes:
    for _ in range(2):
        uids = _locate(item, folder)
        if not uids:
            raise BusinessError("MAIL_GONE", "the mail was moved or deleted before it was read; put it back and retry")
        if (content := folder.fetch(uids[0]) or b"") or not _size(item):
            return content
        folder.refresh()  # a server may go on listing a mail that another client has deleted
    raise TaskError("MAIL_UNREADABLE", f"the server lists the mail with UID {uids[0]}, and does not hand it out")
