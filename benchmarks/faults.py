"""Runs orders on four workers while workers, PostgreSQL and the broker fail, then checks every record, row and effect.

The orders come in waves, and each wave meets one fault while its steps are running. PostgreSQL has a synchronous
standby. The outside services keep their own ledger, in this process. Exits with 1 if anything is wrong.
"""

import argparse
import json
import os
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from hosts import Hosts
from servers import Broker, Postgres, Standby, wait_for
from services import Services

from odf.app import Odf

USECASE = Path(__file__).with_name("usecases") / "orders"
WORKERS = 4
LEASE = 2


class Trial:
    def __init__(self, stack, chance, celery, log):
        self.stack, self.chance, self.met_rate_limit = stack, chance, 0
        self.services = stack.enter_context(Services())
        os.environ["SERVICES_PORT"] = str(self.services.port)
        self.postgres = stack.enter_context(Postgres(durable=True))
        self.add_standby()
        self.broker = stack.enter_context(Broker()) if celery else None
        settings = {"databaseUrl": self.standby.url_of_either(), "lease": LEASE}
        settings["dataDir"] = stack.enter_context(tempfile.TemporaryDirectory())
        settings |= {"celeryBrokerUrl": self.broker.url} if celery else {}
        self.odf = stack.enter_context(Odf.load(USECASE, **settings))
        self.hosts = stack.enter_context(Hosts(USECASE, settings, log))
        for _ in range(WORKERS):
            self.hosts.start()

    def add_standby(self, port=None):
        self.standby = self.stack.enter_context(Standby(self.postgres, port))
        self.standby.make_synchronous()

    def faults(self):
        common = [
            self.kill_worker,
            self.freeze_worker,
            self.restart_postgres,
            self.crash_postgres,
            self.promote_standby,
        ]
        return common + ([self.kill_pool_process, self.flush_broker, self.restart_broker] if self.broker else [])

    def run(self, orders, plan):
        for wave, fault in enumerate(plan):
            wait_for(lambda: len(self.odf.status().workers) == WORKERS)
            self.odf.submit("orders", orders[wave :: len(plan)])
            victim = wait_for(self.busy_worker)
            time.sleep(self.chance.uniform(0, 0.03))
            fault(victim)
            self.drain()

    def busy_worker(self):
        busy = [worker for worker in self.odf.status().workers if worker.running]
        return busy and self.chance.choice(busy)

    def drain(self):
        """Wait for the end of all work. A count that stands still for two minutes is stuck, and ends the trial."""
        while left := self.unfinished():
            wait_for(lambda: time.sleep(0.1) or self.unfinished() != left)

    def unfinished(self):
        waiting = sum(wait.count for wait in self.odf.waits() if wait.waits_for == "rate")
        self.met_rate_limit = max(self.met_rate_limit, waiting)
        return self.odf.count_transactions().get("IN_PROGRESS", 0)

    def no_fault(self, victim):
        pass

    def kill_worker(self, victim):
        self.hosts.kill(self.hosts.of(victim.pid))
        self.hosts.start()

    def kill_pool_process(self, victim):
        os.kill(victim.pid, signal.SIGKILL)

    def freeze_worker(self, victim):
        os.kill(victim.pid, signal.SIGSTOP)
        wait_for(lambda: not self.postgres.sql(f"SELECT 1 FROM odf_orders_worker WHERE id = {victim.id}"))
        os.kill(victim.pid, signal.SIGCONT)

    def restart_postgres(self, victim):
        self.postgres.stop()
        self.postgres.start()

    def crash_postgres(self, victim):
        self.postgres.crash()
        self.postgres.start()

    def promote_standby(self, victim):
        """The primary is lost for good, and a new standby takes its port."""
        lost, self.postgres = self.postgres, self.standby
        lost.crash()
        self.postgres.promote()
        self.add_standby(lost.port)

    def flush_broker(self, victim):
        self.broker.client().flushall()

    def restart_broker(self, victim):
        self.broker.stop(signal.SIGKILL)
        self.broker.start()

    def audit(self, orders):
        sql, status = self.postgres.sql, self.odf.status()
        wanted = Counter((order["number"], what) for order in orders for what in effects(order))
        written = Counter(sql("SELECT number, what FROM ds_uc_orders_effect"))
        ends = dict(sql("SELECT status, count(*) FROM odf_orders_txn WHERE parent_id IS NULL GROUP BY 1"))
        stored = dict(sql("SELECT status, count(*) FROM odf_orders_txn GROUP BY 1"))
        events = dict(sql("SELECT kind, count(*) FROM odf_orders_history GROUP BY 1"))
        [(joins,)] = sql("SELECT count(*) FROM odf_orders_history WHERE kind = 'step.completed' AND step = 'Total'")
        owed = Counter((order["number"], action) for order in orders for action in outside_effects(order))
        ledger = Counter(self.services.ledger)
        declined = sum(order["declined"] for order in orders)
        seen = {
            "orders completed": ends.get("COMPLETED", 0),
            "orders undone": ends.get("ABORTED", 0),
            "joins": joins,
            "entities": written.total(),
            "failed attempts": events.get("step.failed", 0),
            "steps taken over": events.get("step.lost", 0),
            "most waiting for the rate": self.met_rate_limit,
            "outside effects": ledger.total(),
            **self.services.counts,
            "doubts reconciled": events.get("effect.reconciled", 0),
        }
        wrong = {
            "orders lost or ended wrongly": abs(seen["orders completed"] - len(orders) + declined)
            + abs(seen["orders undone"] - declined),
            "records stuck": sql("SELECT count(*) FROM odf_orders_token")[0][0],
            "open errors": status.open_errors,
            "processes halted": sum(process.state != "running" for process in status.processes.values()),
            "outside effects lost": (owed - ledger).total(),
            "outside effects doubled": (ledger - owed).total(),
            "entities missing": (wanted - written).total(),
            "entities in excess": (written - wanted).total(),
            "joins missing or in excess": abs(joins - len(orders)),
            "wrong counts in status": len(stored.items() ^ status.transactions.items()),
            "workers that gave up": sum(host.poll() is not None for host in self.hosts.running),
        }
        return seen, wrong


def order(number, chance):
    lines = chance.choice([0, 1, 2, 3, 5])
    return {"number": number, "lines": lines, "flaky": chance.random() < 0.2, "declined": chance.random() < 0.1}


def effects(order):
    lines = list(range(order["lines"]))
    end = ["released", "refused"] if order["declined"] else ["charged"]
    return ["reserved", *(f"priced {line}" for line in lines), f"joined {lines}", *end]


def outside_effects(order):
    return ["reserve", "release" if order["declined"] else "pay"]


def main():
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("--records", type=int, default=20_000)
    cli.add_argument("--rounds", type=int, default=3, help="how often each kind of fault happens")
    cli.add_argument("--seed", type=int, default=1)
    cli.add_argument("--celery", action="store_true", help="host the workers on Celery")
    cli.add_argument("--flaw", choices=["repeating", "trusting"], help="pay wrongly, to see the ledger's check fail")
    cli.add_argument("--log", type=Path, default=os.devnull, help="a file for the workers' output")
    cli.add_argument("--json", action="store_true")
    args = cli.parse_args()
    os.environ["ORDERS_FLAW"] = args.flaw or ""
    chance = random.Random(args.seed)
    orders = [order(number, chance) for number in range(args.records)]
    with ExitStack() as stack:
        trial = Trial(stack, chance, args.celery, stack.enter_context(args.log.open("w")))
        plan = trial.faults() * args.rounds or [trial.no_fault]
        chance.shuffle(plan)
        began = time.monotonic()
        try:
            trial.run(orders, plan)
        except TimeoutError as error:
            print(f"The run came to a halt: {error}", file=sys.stderr)
        seen, wrong = trial.audit(orders)
    faults = Counter(fault.__name__.replace("_", " ") for fault in plan)
    report = {"seconds": round(time.monotonic() - began), **faults, **seen, **wrong}
    print(json.dumps(report) if args.json else "\n".join(f"{name:30}{count:10,}" for name, count in report.items()))
    return int(any(wrong.values()))


if __name__ == "__main__":
    sys.exit(main())
