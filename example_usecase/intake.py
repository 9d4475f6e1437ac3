"""Intake: each new mail starts a transaction, and is stored as an `Email` with its attachments."""

import re
from base64 import b64decode
from codecs import BOM_UTF8
from collections.abc import Iterable
from email import errors, message_from_bytes, policy
from email.headerregistry import HeaderRegistry
from email.message import EmailMessage
from functools import lru_cache
from typing import Any

from odf.core import BusinessError, TaskError
from odf.transaction import Input, InputMonitorTask, Repository, Transaction, TransactionStatus

from .entities import Attachment, Email
from .sources import MailSource

# Headers are read as plain text: the strict parsers raise on an odd sender, and cut a file's name at a space.
_POLICY = policy.default.clone(header_factory=lru_cache(64)(HeaderRegistry(use_default_map=False)))
_CUT_SHORT = (errors.StartBoundaryNotFoundDefect, errors.CloseBoundaryNotFoundDefect)


class EmailMonitorTask(InputMonitorTask):
    read_only = True  # of `poll` and `take`; only `acknowledge` changes the mailbox
    status = TransactionStatus.INTAKE_IN_PROGRESS

    def __init__(self, source: MailSource, emails: Repository[Email]) -> None:
        self.source, self.emails = source, emails

    def poll(self) -> Iterable[Input]:
        return self.source.poll()

    def take(self, item: Input, transaction: Transaction) -> dict[str, Any]:
        email = self.emails.create(parse_mail(self.source.read(item)))
        return {"sender": email.sender, "subject": email.subject}

    def acknowledge(self, item: Input) -> None:
        self.source.acknowledge(item)


def parse_mail(raw: bytes) -> Email:
    mail = _parse(raw)
    return Email(sender=_clean(mail["From"]), subject=_clean(mail["Subject"]), attachments=_attachments(mail))


def _parse(raw: bytes) -> EmailMessage:
    mail = message_from_bytes(raw.removeprefix(BOM_UTF8).lstrip(), policy=_POLICY)
    if not mail.keys():
        raise BusinessError("NOT_A_MAIL", "the file has no mail headers; save the mail as .eml from a mail program")
    return mail


def _attachments(part: Any) -> list[Attachment]:
    """Those of a forwarded mail too, however it was attached."""
    if any(isinstance(defect, _CUT_SHORT) for defect in part.defects):
        raise TaskError("MAIL_INCOMPLETE", "the mail is cut short or damaged, so its attachments can't be trusted")
    if encoding := re.match(r"[\w-]+", part.get("Content-Transfer-Encoding", "")):
        part.replace_header("Content-Transfer-Encoding", encoding[0])  # with more after it, base64 stays undecoded
    kind, name = part.get_content_type(), _clean(part.get_filename())
    if kind == "message/rfc822" and encoding and encoding[0].lower() == "base64":
        return _attachments(_parse(b64decode(part.get_payload(0).get_payload())))
    if part.is_multipart():
        found = [files for files in map(_attachments, part.get_payload()) if files]
        # Alternatives show one content in several ways, so a file in two of them counts once.
        return [file for files in (found[-1:] if kind == "multipart/alternative" else found) for file in files]
    if not name and kind != "application/pdf":
        return []
    content, charset = part.get_payload(decode=True), _clean(part.get_content_charset("utf-8"))
    extension = name.rpartition(".")[2].upper() if "." in name else ""
    if extension == "EML":
        return _attachments(_parse(content))
    if kind == "application/pdf" and not extension.isalpha():  # as in "Invoice No. 12"
        extension = "PDF"
    return [Attachment(name=name or "(unnamed)", type=extension, content=content, charset=charset)]


def _clean(header: object) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in str(header or "")).strip()
