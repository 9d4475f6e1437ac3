"""Processing: checks a mail's attachments, and adds their totals up to one `Invoice`."""

from odf.core import ErrorHandlingLogic, TaskOutput
from odf.transaction import (
    CurrentTransaction,
    InputConverterTask,
    LogAndForgetBehavior,
    Repository,
    RetryTransactionBehavior,
    Transaction,
)

from .documents import may_be_an_invoice, text_of
from .entities import Attachment, Email, Invoice
from .totals import add_up, find_total

FAIL, RETRY, LOG_AND_FORGET = "FAIL", "RETRY", "LOG-AND-FORGET"


class BadAttachment(Exception):
    """Raised for the three types that show what a task can do about a failure."""

    def __init__(self, attachment: Attachment) -> None:
        super().__init__(f"Email '{attachment.email.uuid}' contains {attachment.type} attachment")
        self.attachment_type = attachment.type


class EmailToInvoiceConverterTask(InputConverterTask):
    read_only = True  # entities are saved with the step, so nothing changes outside

    def __init__(
        self,
        current: CurrentTransaction,
        emails: Repository[Email],
        attachments: Repository[Attachment],
        invoices: Repository[Invoice],
        forget: LogAndForgetBehavior,
        retry: RetryTransactionBehavior,
    ) -> None:
        self.current, self.forget, self.retry = current, forget, retry
        self.emails, self.attachments, self.invoices = emails, attachments, invoices

    def find_input_entities(self, transaction: Transaction) -> list[Email]:
        return self.emails.find_all(transaction.uuid)

    def convert(self, entity: Email) -> Invoice:
        for attachment in entity.attachments:
            if attachment.type in (FAIL, RETRY, LOG_AND_FORGET):
                raise BadAttachment(attachment)
        documents = filter(may_be_an_invoice, entity.attachments)
        total = add_up(find_total(text_of(document), document.name) for document in documents)
        return Invoice(email=entity, total=total.amount, currency=total.currency)

    def save(self, entity: Invoice) -> None:
        self.invoices.create(entity)

    def handle_exception(self, logic: ErrorHandlingLogic, error: BaseException) -> TaskOutput:
        if isinstance(error, BadAttachment) and error.attachment_type == LOG_AND_FORGET:
            return self.forget.abort_transaction()
        if isinstance(error, BadAttachment) and error.attachment_type == RETRY:
            self._forget_next_time()
            return self.retry.retry_transaction()
        return super().handle_exception(logic, error)

    def _forget_next_time(self) -> None:
        """What a handler writes is saved with its result."""
        for attachment in self.attachments.find_all(self.current.get().uuid):
            if attachment.type == RETRY:
                attachment.type = LOG_AND_FORGET
                self.attachments.update(attachment)
