"""Makes a site of the examples, and plays their last weeks on a clock that skips the waits.

    python examples/demo_site.py FOLDER && odf site FOLDER

The invoices, bookings and answers are made up. A folder that is there already is left as it is.
"""

import csv
import json
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from random import Random
from typing import Any

from accounts_payable.demo import PEOPLE, yes_to
from accounts_payable.flaky_erp import ORDERS, FlakyErp
from loguru import logger

from odf.app import ManualTaskInfo, Odf
from odf.core import UsageError
from odf.testing import VirtualClock

DAYS = 63
HERE = Path(__file__).resolve().parent
VENDORS = ("Northwind Paper", "Contoso Machines", "Fabrikam Tools", "Litware Cleaning", "Adatum Catering")
CITIES = {"lisbon": "EUR", "rome": "EUR", "oslo": "NOK", "tokyo": "JPY", "lima": "PEN"}
chance = Random(1)


class Past:
    """A use case's working days, up to yesterday."""

    def __init__(self, folder: Path, days: int, **settings: Any) -> None:
        today = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
        self._days = [today - timedelta(days=ago) for ago in range(days, 0, -1)]
        self._clock = VirtualClock(self._days[0])
        self.odf = Odf.load(folder, clock=self._clock, **settings)

    def mornings(self) -> Iterator[datetime]:
        with self.odf:
            for day in self._days:
                self._clock.skip_to((day + timedelta(hours=8, minutes=chance.randrange(60))).timestamp())
                if day.weekday() < 5 or day == self._days[-1]:
                    yield day

    def work(self, answer: Callable[[ManualTaskInfo], dict[str, Any] | None]) -> None:
        """Twice a day, people answer most of what waits. The last day's tasks are left open."""
        self.odf.run_until_idle(wait=600)
        for _ in range(2 if self._clock.now() < self._days[-1] else 0):
            self._clock.advance(chance.uniform(0.5, 4) * 3600)
            for task in self.odf.tasks():
                if chance.random() < 0.6 and (given := answer(task)):
                    self.odf.complete(task.id, given, by=PEOPLE.get(task.name, "operator"))
            self.odf.run_until_idle(wait=600)


def _no_answer(task: ManualTaskInfo) -> None:
    return None


class Erp(FlakyErp):
    """On some mornings it can't look orders up at all."""

    is_down = False

    def answer(self, method: str, path: str, asked: dict[str, Any], key: str) -> tuple[int, dict[str, Any]] | None:
        return (503, {}) if self.is_down and path == "orders" else super().answer(method, path, asked, key)


def _decide(task: ManualTaskInfo) -> dict[str, Any]:
    return yes_to(task) if task.name in PEOPLE else {"decision": "CANCEL" if "check row" in task.step else "RETRY"}


def payables(folder: Path, days: int) -> None:
    erp, paid, number = Erp(), set[str](), 2000
    past = Past(folder, days, erpUrl=erp.serve())
    (folder / "sheets").mkdir()
    for day in past.mornings():
        with (sheet := folder / "sheets" / f"{day:%F}.csv").open("w", newline="") as file:
            rows = csv.writer(file)
            rows.writerow(["Number", "Vendor", "Order", "Pay by", "Item", "Quantity", "Price"])
            for _ in range(chance.randint(4, 10)):
                place, number = chance.choices(range(5), [5, 2, 5, 5, 3])[0], number + 1
                order = f"PO-{place + 1}"
                price = Decimal(ORDERS[order]) + chance.choices([0, 9], [6, 1])[0]
                due = day + timedelta(days=chance.choice([7, 14, 30]))
                quantity = chance.choices(["1", "one"], [30, 1])[0]
                rows.writerow([f"INV-{number}", VENDORS[place], order, f"{due:%F}", "Goods", quantity, price])
        past.odf.submit("invoices", [{"path": str(sheet), "sheet": sheet.name}], reference="sheet")
        erp.is_down = chance.random() < 0.1
        past.odf.run_until_idle(wait=3600)
        erp.is_down = False
        for posting, invoice in erp.postings.items():
            if posting not in paid and chance.random() < 0.5:
                paid.add(posting)
                with suppress(UsageError):  # its payment was chased already
                    past.odf.send_message("paid", {"payment": f"for {posting}"}, reference=invoice, key=posting)
        past.work(_decide)


def travel(folder: Path, days: int) -> None:
    """Its monitor takes the bookings from a file. The last day has the example's own, one of which ends in doubt."""
    past, file = Past(folder, days), folder / "bookings.json"
    own, number = json.loads(file.read_text("utf-8")), 0
    for day in past.mornings():
        bookings = own if datetime.now(UTC) - day < timedelta(days=2) else []
        for _ in range(chance.randint(3, 9)):
            city, number = chance.choice(list(CITIES)), number + 1
            trouble = chance.choices(["", "-flaky-flight", "-rates-down", "-lost-reply"], [12, 2, 2, 1])[0]
            card, price = chance.choices(["good", "declined"], [9, 1])[0], chance.randrange(200, 900)
            booking = {"booking": f"{city}-{number}{trouble}", "currency": CITIES[city], "price": price, "card": card}
            bookings = [*bookings, booking]
        file.write_text(json.dumps(bookings, indent=2), "utf-8")
        past.work(_no_answer)


def mails(folder: Path, days: int) -> None:
    past, inbox, number = Past(folder, days), folder / "inbox", 0
    samples = [file.read_bytes() for file in sorted(inbox.glob("*.eml"))]
    for day in past.mornings():
        for sample in chance.choices(samples, [10, 10, 4, 2, 1, 1, 1], k=chance.randint(3, 9)):
            number += 1
            (inbox / f"mail-{number}.eml").write_bytes(sample.replace(b"<sample-", f"<{number}-".encode()))
        is_recent = datetime.now(UTC) - day < timedelta(days=5)
        past.work(_no_answer if is_recent else lambda task: {"status": "ABORTED"})


def patterns(folder: Path, days: int) -> None:
    past, number = Past(folder, days), 0
    for _ in past.mornings():
        for _ in range(chance.randint(1, 3)):
            number += 1
            rows: dict[str, dict[str, Any]] = {
                "retry_with_backoff": {"timeouts": chance.choices([0, 2, 99], [6, 3, 1])[0]},
                "compensation": {"email": "customer@example.com", "down": chance.choices([[], ["hotel"]], [5, 1])[0]},
                "manual_review": {"invoice": f"INV-{number}", "account": chance.choices(["4400", ""], [4, 1])[0]},
            }
            for process, row in rows.items():
                past.odf.submit(process, [{"case": f"case-{number}", **row}], reference="case")
        past.work(lambda task: {"decision": "RETRY", "account": "4400"})


EXAMPLES: dict[str, tuple[Path, Callable[[Path, int], None] | None]] = {
    "payables": (HERE / "accounts_payable", payables),
    "travel": (HERE / "travel_booking", travel),
    "mailed-invoices": (HERE.parent / "example_usecase", mails),
    "patterns": (HERE / "bpmn_patterns", patterns),
    "claims": (HERE / "portal_entry", None),  # it needs Chromium, and runs when the site starts
}


def make(site: Path, days: int = DAYS) -> None:
    """The site's file comes last, so a run that was interrupted is told from one that ended."""
    if (site / "site.properties").exists():
        return
    if site.exists() and any(site.iterdir()):
        sys.exit(f"{site} is neither empty nor a finished site; delete it, or name another folder")
    logger.remove()
    for name, (source, play) in EXAMPLES.items():
        shutil.copytree(source, site / name, ignore=shutil.ignore_patterns(".*", "__pycache__", "tests"))
        if play:
            print(f"Playing {days} days of {name}", flush=True)
            play(site / name, days)
    (site / "site.properties").write_text("name=Example bots\n", "utf-8")


if __name__ == "__main__":
    make(Path(sys.argv[1]).resolve(), *map(int, sys.argv[2:]))
