"""The first step of a process that is fed by mail."""

from abc import abstractmethod
from collections.abc import Awaitable
from typing import ClassVar

from odf.core import Duration, TaskOutput
from odf.transaction import Input, InputMonitorTask, Transaction
from odf_mail.mailbox import Mailbox
from odf_mail.parsing import Mail, parse_mail


class MailMonitorTask(InputMonitorTask):
    """A monitor that starts a transaction for each mail in an IMAP folder. Write its `take_mail`."""

    interval: Duration = 30
    folder: ClassVar[str | None] = None
    """In place of the setting `imapFolder`."""

    def __init__(self, mailbox: Mailbox) -> None:
        self.mailbox = mailbox

    @abstractmethod
    def take_mail(self, mail: Mail, transaction: Transaction) -> TaskOutput | Awaitable[TaskOutput]:
        """Read one mail, and return the record's variables. The mail is marked as read once this is committed."""

    def poll(self) -> list[Input]:
        return self.mailbox.poll(self.folder)

    def take(self, item: Input, transaction: Transaction) -> TaskOutput | Awaitable[TaskOutput]:
        return self.take_mail(parse_mail(self.mailbox.read(item, self.folder)), transaction)

    def acknowledge(self, item: Input) -> None:
        self.mailbox.acknowledge(item, self.folder)
