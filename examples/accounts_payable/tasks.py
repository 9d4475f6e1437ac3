"""The steps."""

from collections import Counter

from odf_files import SheetSplitTask
from odf_mail import Mailer

from odf.core import BotTask, Input, Logger, SingleResult, TaskInput
from odf.transaction import Child, Files, JoinTask

from .erp import Erp
from .models import Invoice, Matched, Outcome, Posted, Settings


class ReadInvoices(SheetSplitTask):
    """Each invoice becomes a transaction of its own, whose reference is its number."""

    read_only = True
    independent = True
    model = Invoice
    group_by = "number"


class AttachScan(BotTask):
    """For the people who will be asked about this invoice. Their page says so if there is none."""

    read_only = True

    def __init__(self, invoice: Input[Invoice], settings: Settings, files: Files) -> None:
        self.invoice, self.settings, self.files = invoice, settings, files

    def run(self) -> None:
        scan = self.settings.scans / f"{self.invoice.number}.pdf"
        if scan.parent == self.settings.scans and scan.is_file():  # a number with a slash names no file of ours
            self.files.attach("invoice.pdf", scan)


class InvoiceTask(BotTask):
    def __init__(self, invoice: Input[Invoice], record: TaskInput, erp: Erp, log: Logger) -> None:
        self.invoice, self.record, self.erp, self.log = invoice, record, erp, log


class Match(InvoiceTask):
    read_only = True

    def run(self) -> Matched:
        if self.invoice.total < 0:
            return Matched(outcome=Outcome.CREDIT)
        if (ordered := self.erp.ordered(self.invoice.order)) is None:
            return Matched(outcome=Outcome.NO_ORDER)
        return Matched(outcome=Outcome.MATCH if ordered == self.invoice.total else Outcome.PRICE_DIFFERS)


class Post(InvoiceTask):
    """The ERP books every request that it gets, so a lost reply is looked up, and never sent again blindly."""

    repeatable = False
    reconcile_after = 5

    def run(self) -> Posted:
        return Posted(posting=self.erp.post(self.invoice, self.record.idempotency_key))

    def reconcile(self) -> Posted | None:
        posting = self.erp.find_posting(self.record.idempotency_key)
        if posting:
            self.log.info("The reply was lost, but the ERP has the posting {}", posting)
        return Posted(posting=posting) if posting else None

    def compensate(self, result: Posted) -> None:
        self.erp.reverse(result.posting)


class Archive(InvoiceTask):
    def run(self) -> None:
        self.erp.note("archive", self.invoice)


class BookCredit(InvoiceTask):
    def run(self) -> SingleResult:
        self.erp.note("credits", self.invoice)
        return SingleResult()


class Reject(InvoiceTask):
    def run(self) -> SingleResult:
        self.erp.note("rejections", self.invoice)
        return SingleResult()


class ChasePayment(InvoiceTask):
    def run(self) -> None:
        self.erp.note("reminders", self.invoice)


class MailSummary(JoinTask):
    def __init__(self, settings: Settings, mailer: Mailer) -> None:
        self.settings, self.mailer = settings, mailer

    def join(self, children: list[Child]) -> dict[str, str]:
        results = {child.transaction.reference: _result(child) for child in children}
        summary = ", ".join(f"{count} {result}" for result, count in Counter(results.values()).items())
        lines = [f"{number}: {result}" for number, result in results.items()]
        self.mailer.send(self.settings.summary_to, f"Invoices: {summary}", "\n".join(lines))
        return {"summary": summary}


def _result(invoice: Child) -> str:
    if invoice.transaction.status != "COMPLETED":
        return "open" if invoice.transaction.end_time is None else "aborted"
    if "posting" in invoice:
        return "paid" if "payment" in invoice else "chased"
    return {Outcome.CREDIT: "credited", None: "left out"}.get(invoice.get("outcome"), "rejected")
