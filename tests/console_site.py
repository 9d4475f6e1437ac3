"""A small use case with a console in front of it, and a client that fills in its forms."""

from datetime import date
from decimal import Decimal
from typing import Literal

import httpx
from lxml import html
from odf_console.accounts import Accounts
from pydantic import BaseModel, Field

from odf.core import BotTask, BusinessError, ManualTask, OutcomeUnknown, Process, Step, TaskInput
from odf.recovery import CircuitBreaker, Escalate
from odf.transaction import Files

PASSWORD = "correct horse battery"


class Ledger:
    down = True


class Book(BotTask):
    recovery = (CircuitBreaker("ledger", failures=10_000),)

    def __init__(self, order: TaskInput, ledger: Ledger, files: Files):
        self.order, self.ledger, self.files = order, ledger, files

    def run(self):
        if self.order.get("quantity", 1) <= 0:
            self.files.attach("page.html", "<script>alert(1)</script>")
            raise BusinessError("INVALID_DATA", self.order.get("why", "quantity must be positive"))
        if self.ledger.down:
            raise ConnectionError(f"the ledger refused order {self.order['number']}")
        return {"booked": True}


class Pay(BotTask):
    repeatable = False

    def __init__(self, ledger: Ledger):
        self.ledger = ledger

    def run(self):
        if self.ledger.down:
            raise OutcomeUnknown("NO_REPLY", "the bank hung up")
        return {"receipt": "from the bank"}


class Approval(BaseModel):
    decision: Literal["APPROVE", "REJECT"]
    credit_limit: Decimal = Field(gt=0, alias="limit")
    valid_until: date | None = None
    copies: int = 1
    notify: bool = False
    channels: list[Literal["mail", "phone"]] = ["mail"]
    comment: str = ""


PROCESSES = (
    Process("orders", [Book]),
    Process("refunds", [Book]),
    Process("credit checks", [ManualTask("Approve", Approval, teams=["Sales"], due=60)]),
    Process("notes", [ManualTask("Note", priority="URGENT")]),
    Process("payouts", [type("PayOut", (Book,), {"recovery": (Escalate(),)})]),
    Process("nightly", [ManualTask("Check")], schedule="0 3 * * *"),
)
BANK = (
    Process("orders", [Book]),
    Process("pay", [Pay]),
    Process("keyed", [Step(Pay, repeatable=True)]),
    Process("reviewed", [Step(Pay, recovery=[Escalate()])]),
)


class Site:
    def __init__(self, odf, url):
        self.odf, self.url, self.accounts, self.clients = odf, url, Accounts(odf), []

    def fail(self, count=1, process="orders", **fields):
        """Submit records that fail, and give their ids."""
        first = sum(self.odf.count_transactions().values())
        rows = [{"number": f"SO-{first + n}", **fields} for n in range(count)]
        ids = self.odf.submit(process, rows, reference="number")
        self.odf.run_until_idle()
        return ids[:]

    def ask(self, process="credit checks"):
        [record] = self.fail(1, process)
        return self.odf.show(record).tasks[0]

    def client(self, **options):
        self.clients.append(Client(base_url=self.url, follow_redirects=True, trust_env=False, timeout=120, **options))
        return self.clients[-1]

    def user(self, role="operator", *teams, name=None):
        self.accounts.add_user(name or role, role, teams)
        client = self.client()
        client.follow(self.accounts.new_link(name or role)).raise_for_status()
        return client

    def program(self, role="operator", *teams):
        token = self.accounts.add_token(f"{role} program", role, teams)
        return self.client(headers={"Authorization": f"Bearer {token}"})


class Client(httpx.Client):
    def page(self, address):
        return html.fromstring(self.get(address).raise_for_status().text)

    def follow(self, link):
        """Open a sign-in link, and press its button."""
        form = self.page(link).forms[0]
        return self.post(form.action, data=dict(form.form_values()))

    def form(self, address, action=None):
        """Where a page's form posts to, and the values that it starts with."""
        [form] = [one for one in self.page(address).forms if one.action == (action or address.partition("?")[0])][:1]
        values = {}
        for name, value in form.form_values():
            values.setdefault(name, []).append(value.removeprefix("\n"))
        return form.action, values

    def send_form(self, address, changes=(), action=None):
        target, values = self.form(address, action)
        return self.post(target, data=values | dict(changes))


def text(response, path="//main"):
    return " ".join(" ".join(part.text_content() for part in html.fromstring(response.text).xpath(path)).split())
