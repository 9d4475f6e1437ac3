"""The first step of a process that is fed by mail."""

from abc import abstractmethod
from collections.abc import Awaitable
from email import message_from_bytes, policy
from email.message import EmailMessage
from typing import ClassVar

from odf.core import Duration, TaskOutput
from odf.transaction import Input, InputMonitorTask, Transaction
from odf_mail.mailbox import Mailbox


class MailMonitorTask(InputMonitorTask):
    """One transaction for each mail. The mail is marked as read after `take_mail` has been committed."""

    interval: Duration = 30
    folder: ClassVar[str | None] = None
    """In place of the setting `imapFolder`."""

    def __init__(self, mailbox: Mailbox) -> None:
        self.mailbox = mailbox

    @abstractmethod
    def take_mail(self, mail: EmailMessage, transaction: Transaction) -> TaskOutput | Awaitable[TaskOutput]: ...

    def poll(self) -> list[Input]:
        return self.mailbox.poll(self.folder)

    def take(self, item: Input, transaction: Transaction) -> TaskOutput | Awaitable[TaskOutput]:
        mail = message_from_bytes(self.mailbox.read(item, self.folder), policy=policy.default)
        return self.take_mail(mail, transaction)

    def acknowledge(self, item: Input) -> None:
        self.mailbox.acknowledge(item, self.folder)
