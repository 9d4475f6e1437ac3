"""The way of a sheet of invoices, and of each invoice in it."""

from collections.abc import Mapping
from datetime import date, timedelta
from typing import Any

from odf.core import Input, ManualTask, Parallel, Process, Switch, WaitFor, When
from odf.recovery import Escalate, Retry

from .models import Approval, Invoice, Outcome, Review, Settings
from .tasks import Archive, AttachScan, BookCredit, ChasePayment, MailSummary, Match, Post, ReadInvoices, Reject


def over_limit(invoice: Input[Invoice], settings: Settings) -> bool:
    return invoice.total > settings.approval_limit


def refused(answers: Mapping[str, Any]) -> bool:
    return answers.get("accept_price") is False or answers.get("approved") is False


def pay_by(invoice: Input[Invoice]) -> date:
    return invoice.pay_by


def in_brief(invoice: Input[Invoice]) -> str:
    return f"{invoice.vendor} asks for {invoice.total:,} on the order {invoice.order}."


shown: dict[str, Any] = {"description": in_brief, "due": pay_by, "show": ["invoice.pdf"]}
review = ManualTask("Review the price", Review, teams=["Purchasing"], **shown)
first = ManualTask("First approval", Approval, teams=["Finance"], **shown)
second = ManualTask("Second approval", Approval, teams=["Finance"], not_by=[review.name, first.name], **shown)
approvals = (first, When(refused, [Reject], name="refused?"), second, When(refused, [Reject], name="refused now?"))

invoices = Process(
    "invoices",
    [
        ReadInvoices,
        AttachScan,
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
        When(over_limit, approvals, name="over the limit?"),
        Parallel([Post], [Archive]),
        WaitFor("paid", timeout=timedelta(days=10), otherwise=[ChasePayment]),
        MailSummary,
    ],
    recovery=(Retry(), Escalate(teams=["Accounts"])),
    due=pay_by,
    saves=timedelta(minutes=12),
    concurrency=4,
)
