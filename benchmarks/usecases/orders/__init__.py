"""Orders with splits, retries, a rate limit and undos, which reserve stock and pay at outside services.

Each step before `Pay` adds a row with a new key, so one that counted twice shows twice.
"""

import json
import os
import socket
import time

from sqlalchemy.orm import Mapped

from odf.core import BotTask, BusinessError, OutcomeUnknown, Process, Rate, TaskInput, hookimpl
from odf.recovery import Compensate, Handle, Retry
from odf.transaction import JoinTask, Repository, SplitTask, TransactionalEntity


def call(action, order):
    """One request to `benchmarks/services.py`."""
    request = {"action": action, "number": order["number"], "key": order.idempotency_key}
    with socket.create_connection(("127.0.0.1", int(os.environ["SERVICES_PORT"]))) as connection:
        connection.sendall(json.dumps(request).encode() + b"\n")
        reply = connection.makefile().readline()
    if not reply:
        raise OutcomeUnknown(f"no reply to {action}")
    return json.loads(reply)


class Effect(TransactionalEntity):
    __tablename__ = "effect"

    number: Mapped[int]
    what: Mapped[str]


class Writing(BotTask):
    def __init__(self, order: TaskInput, effects: Repository[Effect]):
        self.order, self.effects = order, effects

    def write(self, what):
        time.sleep(0.001)
        self.effects.create(Effect(number=self.order["number"], what=what))


class Reserve(Writing):
    def run(self):
        call("reserve", self.order)
        self.write("reserved")

    def compensate(self, result):
        call("release", self.order)
        self.write("released")


class Lines(Writing, SplitTask):
    def split(self):
        return [{**self.order, "line": line} for line in range(self.order["lines"])]


class Price(Writing):
    rate = Rate(20, per=0.1)

    def run(self):
        self.write(f"priced {self.order['line']}")
        if self.order["flaky"] and self.order.attempt == 1:
            raise ConnectionError("the price list is busy")


class Total(Writing, JoinTask):
    def join(self, children):
        self.write(f"joined {[child['line'] for child in children]}")


class Refuse(Writing):
    def run(self):
        self.write("refused")


class Charge(Writing):
    recovery = (Retry(delay=0.05), Compensate(on="DECLINED"), Handle(Refuse, on="DECLINED"))

    def run(self):
        self.write("charged")
        if self.order["declined"]:
            raise BusinessError("DECLINED", "the card was declined")


class RepeatingPay(BotTask):
    """Wrong: it may simply run again, although the bank ignores keys."""

    def __init__(self, order: TaskInput):
        self.order = order

    def run(self):
        return {"payment": call("pay", self.order)}


class Pay(RepeatingPay):
    repeatable = False
    reconcile_after = 5  # longer than a frozen worker takes to wake up and send its request

    def reconcile(self):
        payment = call("find payment", self.order)
        return {"payment": payment} if payment else None


class TrustingPay(Pay):
    """Wrong: it takes a request without a reply for paid."""

    def reconcile(self):
        return {"payment": 0}


@hookimpl
def odf_processes():
    pay = {"": Pay, "repeating": RepeatingPay, "trusting": TrustingPay}[os.environ.get("ORDERS_FLAW", "")]
    return [Process("orders", [Reserve, Lines, Price, Total, Charge, pay], recovery=(Retry(delay=0.05),))]
