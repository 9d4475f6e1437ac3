"""Orders with splits, retries and undos. Each step adds a row with a new key, so one that counted twice shows twice."""

import time

from sqlalchemy.orm import Mapped

from odf.core import BotTask, BusinessError, Process, TaskInput, hookimpl
from odf.recovery import Compensate, Handle, Retry
from odf.transaction import JoinTask, Repository, SplitTask, TransactionalEntity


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
        self.write("reserved")

    def compensate(self, result):
        self.write("released")


class Lines(Writing, SplitTask):
    def split(self):
        return [{**self.order, "line": line} for line in range(self.order["lines"])]


class Price(Writing):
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


@hookimpl
def odf_processes():
    return [Process("orders", [Reserve, Lines, Price, Total, Charge], recovery=(Retry(delay=0.05),))]
