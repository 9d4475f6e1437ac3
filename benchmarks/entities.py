"""What entities cost a step, and the invoice example on a small and a ten times larger inbox.

To measure an earlier commit, unpack it and run this file with that folder and its `plugins` on `PYTHONPATH`.
"""

import argparse
import tempfile
import time
from decimal import Decimal
from pathlib import Path

from loguru import logger
from sqlalchemy.orm import Mapped

import example_usecase
from odf.app import Odf
from odf.core import BotTask, Process
from odf.transaction import CurrentTransaction, Repository, TransactionalEntity

STEPS = 5


class Posting(TransactionalEntity):
    account: Mapped[str]
    amount: Mapped[Decimal]


class Plain(BotTask):
    def run(self) -> None:
        pass


class Create(BotTask):
    def __init__(self, postings: Repository[Posting], current: CurrentTransaction) -> None:
        self.postings, self.current = postings, current

    def run(self) -> None:
        self.postings.create(Posting(account="sales", amount=Decimal("12.50")))


class Update(Create):
    def run(self) -> None:
        [posting] = self.postings.find_all(self.current.get().uuid)
        posting.amount += 1


class Query(Create):
    def run(self) -> None:
        assert self.postings.first(Posting.transaction_uuid == self.current.get().uuid)


WORKLOADS = {
    "no entities": [Plain] * STEPS,
    "create in each step": [Create] * STEPS,
    "create, then find_all and update": [Create] + [Update] * (STEPS - 1),
    "create, then query": [Create] + [Query] * (STEPS - 1),
}


def time_run(odf: Odf, count: int) -> tuple[float, float]:
    """Records per second, and processor microseconds per record."""
    began, used = time.perf_counter(), time.process_time()
    odf.run_until_idle()
    took, used = time.perf_counter() - began, time.process_time() - used
    assert odf.status().transactions == {"COMPLETED": count}
    return count / took, used / count * 1e6


def records(steps: list[type[BotTask]], count: int) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder, Odf.of(Process("bench", steps), dataDir=folder) as odf:
        odf.submit("bench", [{}] * count)
        return time_run(odf, count)


def mails(count: int) -> tuple[float, float]:
    sample = (Path(example_usecase.__file__).with_name("inbox") / "1-text.eml").read_bytes()
    with tempfile.TemporaryDirectory() as folder:
        (inbox := Path(folder, "inbox")).mkdir()
        for number in range(count):
            (inbox / f"{number}.eml").write_bytes(sample.replace(b"1041", b"%d" % number))
        with Odf.load("example_usecase", dataDir=folder, inbox=inbox) as odf:
            return time_run(odf, count)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=20_000, help="five-step records in the larger run")
    parser.add_argument("--mails", type=int, default=20_000, help="mails in the larger run")
    options = parser.parse_args()
    logger.remove()
    print(f"{'workload':<36}{'count':>8}{'per second':>12}{'CPU µs each':>13}")
    runs = [
        (name, options.records, lambda count, steps=steps: records(steps, count)) for name, steps in WORKLOADS.items()
    ]
    for name, size, run in [*runs, ("invoice example", options.mails, mails)]:
        for count in filter(None, (size // 10, size)):
            rate, cost = run(count)
            print(f"{name:<36}{count:>8}{rate:>12,.0f}{cost:>13,.0f}", flush=True)


if __name__ == "__main__":
    main()
