"""What is done in a folder of an IMAP server."""

from collections.abc import Iterator
from contextlib import suppress
from imaplib import IMAP4
from typing import Any

from imapclient import IMAPClient

from odf.core import TaskError
from odf_mail.errors import will_pass

_LAST_UID = 2**32 - 1  # `n:*` would match the newest mail even when it is below n
_AT_ONCE = 500


class Folder:
    """A selected folder. Its UIDs mean the same for as long as its `validity` stays."""

    def __init__(self, client: IMAPClient, server: str, name: str) -> None:
        self.client, self.name, self._server = client, name, server
        self._path = "INBOX" if name.upper() == "INBOX" else self._path_of(name)
        self._targets: dict[str, str] = {}
        self.refresh()

    def refresh(self) -> None:
        """Select it anew, to be sure of seeing what others have done. A server takes longer, the fuller it is."""
        try:
            about = self.client.select_folder(self._path)
        except IMAP4.error as error:
            if not _is_final(error, self._path) or self.client.folder_exists(self._path):
                raise
            names = ", ".join(name for _, _, name in self.client.list_folders()[:50])
            message = f"{self._server} has no folder '{self.name}'; it has: {names}"
            raise TaskError("IMAP_FOLDER", message, retryable=False) from None
        self.validity: int = about[b"UIDVALIDITY"]
        self.next_uid: int | None = about.get(b"UIDNEXT")

    def search(self, *criteria: str | int) -> set[int]:
        return set(self.client.search(["UNDELETED", *criteria]))

    def unread_or_from(self, uid: int | None) -> set[int]:
        return self.search("OR", "UNSEEN", "UID", f"{uid}:{_LAST_UID}") if uid else self.search("UNSEEN")

    def among(self, uids: list[int]) -> set[int]:
        """Those that still exist."""
        return self.search("UID", f"{min(uids)}:{max(uids)}").intersection(uids) if uids else set()

    def sizes(self, uids: list[int]) -> dict[int, int]:
        """Of those that still exist, as the server reckons them."""
        return dict(self._each(uids, "RFC822.SIZE"))

    def headers(self, uids: list[int]) -> Iterator[tuple[int, bytes]]:
        return self._each(uids, "BODY.PEEK[HEADER]")

    def fetch(self, uid: int, section: str = "", most: int | None = None) -> bytes | None:
        """A mail, or a section of it, without marking it. `None` if the server withholds it."""
        try:
            found = self.client.fetch([uid], [f"BODY.PEEK[{section}]" + (f"<0.{most}>" if most else "")])
        except IMAP4.error as error:
            if not _is_final(error):
                raise
            return None
        content: bytes | None = found.get(uid, {}).get((f"BODY[{section}]" + ("<0>" if most else "")).encode())
        return content

    def mark(self, uids: list[int], move_to: str) -> None:
        self.client.add_flags(uids, [rb"\Seen"], silent=True)
        if move_to and (target := self._target(move_to)) != self._path:
            if self.client.has_capability("MOVE"):
                self.client.move(uids, target)
            else:
                self._copy_and_delete(uids, target)

    def _each(self, uids: list[int], item: str) -> Iterator[tuple[int, Any]]:
        key = item.replace(".PEEK", "").encode()
        for start in range(0, len(uids), _AT_ONCE):
            found = self.client.fetch(some := uids[start : start + _AT_ONCE], [item])
            yield from ((uid, found[uid][key]) for uid in some if found.get(uid, {}).get(key) is not None)

    def _copy_and_delete(self, uids: list[int], target: str) -> None:
        if left := sorted(self.among(uids)):  # one that is marked as deleted was copied by an earlier try
            self.client.copy(left, target)
            self.client.delete_messages(left, silent=True)
        if self.client.has_capability("UIDPLUS"):
            self.client.uid_expunge(uids)
        elif set(self.client.search("DELETED")) <= set(uids):  # what a person has marked may still be wanted
            self.client.expunge()

    def _target(self, name: str) -> str:
        if name not in self._targets:
            path = self._path_of(name)
            if not self.client.folder_exists(path):
                self._create(path)
            self._targets[name] = path
        return self._targets[name]

    def _create(self, path: str) -> None:
        try:
            self.client.create_folder(path)
        except IMAP4.error as error:
            if not _is_final(error, path):
                raise
            if not self.client.folder_exists(path):  # else another worker was quicker
                message = f"{self._server} won't make the folder '{path}' for imapMoveTo: {error}"
                raise TaskError("IMAP_FOLDER", message, retryable=False) from None
        with suppress(IMAP4.error):
            self.client.subscribe_folder(path)  # mail programs show no other

    def _path_of(self, name: str) -> str:
        """The server's name for `Archive/Done`, which may be `INBOX.Archive.Done`."""
        if self.client.folder_exists(name):
            return name
        prefix, separator = self._namespace()
        path = name.replace("/", separator or "/")
        return path if path.upper().startswith(prefix.upper()) else prefix + path

    def _namespace(self) -> tuple[str, str | None]:
        if self.client.has_capability("NAMESPACE") and (personal := self.client.namespace().personal):
            return personal[0][0], personal[0][1]
        folders = self.client.list_folders()
        separator = (folders[0][1] or b"/").decode() if folders else "/"
        is_prefixed = separator == "." and all(name.upper().partition(".")[0] == "INBOX" for *_, name in folders)
        return "INBOX." if is_prefixed else "", separator


def _is_final(error: Exception, about: str = "") -> bool:
    return not (isinstance(error, IMAP4.abort) or will_pass(error, about))
