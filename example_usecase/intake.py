"""Intake: each new mail starts a transaction, and is stored as an `Email` with its attachments."""

from collections.abc import Iterable
from typing import Any

import odf_mail

from odf.core import BusinessError
from odf.transaction import Input, InputMonitorTask, Repository, Transaction, TransactionStatus

from .entities import Attachment, Email
from .sources import MailSource


class EmailMonitorTask(InputMonitorTask):
    read_only = True  # of `poll` and `take`; only `acknowledge` changes the mailbox
    status = TransactionStatus.INTAKE_IN_PROGRESS

    def __init__(self, source: MailSource, emails: Repository[Email]) -> None:
        self.source, self.emails = source, emails

    def poll(self) -> Iterable[Input]:
        return self.source.poll()

    def take(self, item: Input, transaction: Transaction) -> dict[str, Any]:
        email = self.emails.create(read_email(self.source.read(item)))
        return {"sender": email.sender, "subject": email.subject}

    def acknowledge(self, item: Input) -> None:
        self.source.acknowledge(item)


def read_email(raw: bytes) -> Email:
    mail = odf_mail.parse_mail(raw)
    if not mail.keys():
        raise BusinessError("NOT_A_MAIL", "the file has no mail headers; save the mail as .eml from a mail program")
    attachments = [
        Attachment(name=file.name, type=_type_of(file), content=file.content, charset=file.charset)
        for file in mail.attachments
        if not file.embedded
    ]
    return Email(sender=mail.header("From"), subject=mail.subject, attachments=attachments)


def _type_of(file: odf_mail.Attachment) -> str:
    extension = file.name.rpartition(".")[2].upper() if "." in file.name else ""
    is_pdf = file.content_type == "application/pdf" and not extension.isalpha()  # as in "Invoice No. 12"
    return "PDF" if is_pdf else extension
