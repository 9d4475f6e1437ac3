"""Intake: each new mail starts a transaction, and is stored as an `Email` with its attachments."""

from codecs import BOM_UTF8
from collections.abc import Iterable
from email import errors, message_from_bytes, policy
from email.message import EmailMessage
from functools import lru_cache
from typing import Any

from odf.core import BusinessError, TaskError
from odf.transaction import Input, InputMonitorTask, Repository, Transaction, TransactionStatus

from .entities import Attachment, Email
from .sources import MailSource

# The parser asks for each header many times.
_POLICY = policy.default.clone(header_factory=lru_cache(64)(policy.default.header_factory))
_CUT_SHORT = (errors.StartBoundaryNotFoundDefect, errors.CloseBoundaryNotFoundDefect)


class EmailMonitorTask(InputMonitorTask):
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
    mail = message_from_bytes(raw.removeprefix(BOM_UTF8).lstrip(), policy=_POLICY)
    if not mail.keys():
        raise BusinessError("NOT_A_MAIL", "the file has no mail headers; save the mail as .eml from a mail program")
    if any(isinstance(defect, _CUT_SHORT) for part in mail.walk() for defect in part.defects):
        raise TaskError("MAIL_INCOMPLETE", "the mail is cut short or damaged, so its attachments can't be trusted")
    files = [part for part in mail.walk() if part.get_filename() and not part.is_multipart()]
    return Email(sender=_clean(mail["From"]), subject=_clean(mail["Subject"]), attachments=map(_attachment, files))


def _attachment(part: EmailMessage) -> Attachment:
    name = _clean(part.get_filename())
    _, dot, extension = name.rpartition(".")
    if encoding := part["Content-Transfer-Encoding"]:  # with a space or comment after it, base64 would stay undecoded
        part.replace_header("Content-Transfer-Encoding", encoding.cte)
    return Attachment(
        name=name,
        type=extension.upper() if dot else "",
        content=part.get_payload(decode=True),
        charset=_clean(part.get_content_charset("utf-8")),
    )


def _clean(header: object) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in str(header or "")).strip()
