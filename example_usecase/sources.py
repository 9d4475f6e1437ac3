"""Where mails come from: a folder of .eml files, or a mailbox if the setting `imapHost` names one."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Protocol

from injector import provider, singleton
from odf_mail import Mailbox
from pydantic import BaseModel, DirectoryPath

from odf.core import BusinessError, OdfModule, TaskError
from odf.transaction import Input

MAX_BYTES = 50_000_000


class MailSource(Protocol):
    def poll(self) -> Iterable[Input]: ...

    def read(self, item: Input) -> bytes: ...

    def acknowledge(self, item: Input) -> None: ...


class InboxSettings(BaseModel):
    inbox: DirectoryPath
    """The folder of .eml files."""


@singleton
class Inbox:
    """A mail is known by its content, so a renamed copy is not a new mail, and a new mail under an old name is."""

    def __init__(self, settings: InboxSettings) -> None:
        self._folder = settings.inbox
        self._keys: dict[str, tuple[tuple[int, int], str]] = {}

    def poll(self) -> Iterator[Input]:
        names = sorted(file.name for file in self._folder.iterdir() if _is_mail(file.name))
        self._keys = {name: self._keys[name] for name in names if name in self._keys}
        for name in names:
            yield Input(self._key(self._folder / name), {"file": name}, reference=name, copy=name)

    def read(self, item: Input) -> bytes:
        file = self._folder / item.variables["file"]
        if (size := file.stat().st_size) > MAX_BYTES:
            raise BusinessError("MAIL_TOO_LARGE", f"{file.name} has {size:,} bytes, and a mail may have {MAX_BYTES:,}")
        content: bytes = file.read_bytes()
        if _identity(file.name, content) != item.key:
            raise TaskError("MAIL_CHANGED", f"{file.name} changed before it was read; it is taken anew as it is now")
        return content

    def acknowledge(self, item: Input) -> None:
        """The file stays where it is."""

    def _key(self, file: Path) -> str:
        """A file is read again only if it has changed. One that can't be read fails later, in its own transaction."""
        try:
            status = file.stat()
            stamp = (status.st_size, status.st_mtime_ns)
            known = self._keys.get(file.name)
            if known is None or known[0] != stamp:
                content = file.read_bytes() if status.st_size <= MAX_BYTES else b""
                known = self._keys[file.name] = (stamp, _identity(file.name, content))
            return known[1]
        except OSError:
            return f"unreadable {file.name}"


def _is_mail(name: str) -> bool:
    return name.lower().endswith(".eml") and not name.startswith((".", "~"))


def _identity(name: str, content: bytes) -> str:
    """Without a Message-ID, two files with the same content may well be two mails."""
    digest = hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()
    return digest if re.search(rb"(?im)^Message-ID:", content) else f"{digest} {name}"


class MailModule(OdfModule):
    @provider
    def source(self, mailbox: Mailbox, inbox: Inbox) -> MailSource:
        return mailbox if mailbox.configured else inbox
