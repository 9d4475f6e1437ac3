"""Submission: hands each invoice to the outside system, which here is a folder."""

import json
import os
from pathlib import Path

from injector import singleton
from pydantic import BaseModel

from odf.core import Logger
from odf.transaction import Repository, Transaction, TransactionProcessorTask

from .entities import Invoice


class OutboxSettings(BaseModel):
    outbox: Path
    """The folder that invoices are written to."""


@singleton
class Outbox:
    def __init__(self, settings: OutboxSettings, logger: Logger) -> None:
        self._folder = settings.outbox
        logger.info("Invoices are written to {}", self._folder)

    def send(self, invoice: Invoice) -> Path:
        """A step can run again after a crash, so the file is named by the invoice's key, and appears whole or not."""
        file = self._folder / f"invoice-{invoice.uuid}.json"
        if not file.exists():
            self._folder.mkdir(parents=True, exist_ok=True)
            draft = file.with_name(f".{file.name}.tmp")
            with draft.open("w", encoding="utf-8") as stream:
                print(json.dumps(_document(invoice), indent=2, ensure_ascii=False), file=stream, flush=True)
                os.fsync(stream.fileno())
            draft.replace(file)
        self._sync_folder()
        return file

    def _sync_folder(self) -> None:
        """The new name must be on disk before the step is. Windows has no call for that."""
        if os.name == "posix":
            folder = os.open(self._folder, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)


def _document(invoice: Invoice) -> dict[str, str | None]:
    return {
        "invoice": invoice.uuid,
        "sender": invoice.email.sender,
        "subject": invoice.email.subject,
        "total": str(invoice.total),
        "currency": invoice.currency,
    }


class SubmitInvoiceTask(TransactionProcessorTask):
    def __init__(self, invoices: Repository[Invoice], outbox: Outbox) -> None:
        self.invoices, self.outbox = invoices, outbox

    def do_with_transaction(self, transaction: Transaction) -> dict[str, list[str]]:
        return {"sent": [str(self.outbox.send(invoice)) for invoice in self.invoices.find_all(transaction.uuid)]}
