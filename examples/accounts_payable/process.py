"""The way of a sheet of invoices, and of each invoice in it."""

from collections.abc import Mapping
from datetime import date, timedelta
from typing import Any

from odf.core import Input, ManualTask, Parallel, Process, Switch, WaitFor, When
from odf.recovery import Escalate, Retry

from .models import Approval, Invoice, Outcome, Review, Settings
from .tasks import Archive, BookCredit, ChasePayment, MailSummary, Match, Post, ReadInvoices, Reject


def over_limit(invoice: Input[Invoice], settings: Settings) -> bool:
    return invoice.total > settings.approval_limit


def refused(answers: Mapping[str, Any]) -> bool:
    return answers.get("accept_price") is False or answers.get("approved") is False


def pay_by(invoice: Input[Invoice]) -> date:
    return invoice.pay_by


review = ManualTask("Review the price", Review, teams=["Purchasing"])
approve = ManualTask("Approve the invoice", Approval, teams=["Finance"])

invoices = Process(
    "invoices",
    [
        ReadInvoices,
        Match,
        Switch(
            "outcome",
            {
                Outcome.MATCH: [],
                Outcome.PRICE_DIFFERS: [review, When(refused, [Reject], name="price refused?")],
                Outcome.CREDIT: [BookCredit],
                Outcome.NO_ORDER: [Reject],
            },
        ),
        When(over_limit, [approve, When(refused, [Reject], name="refused?")], name="over the limit?"),
        Parallel([Post], [Archive]),
        WaitFor("paid", timeout=timedelta(days=10), otherwise=[ChasePayment]),
        MailSummary,
    ],
    recovery=(Retry(), Escalate(teams=["Accounts"])),
    due=pay_by,
    concurrency=4,
)
