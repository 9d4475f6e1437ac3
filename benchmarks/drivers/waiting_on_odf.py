"""odf with its defaults, on steps that wait. The variant is the kind of step, and for `http` the server's URL."""

import asyncio
import resource
import threading
import time

import psutil
from workload import STEPS, args, folder, measure

from odf.app import Odf
from odf.core import BotTask, Process, TaskInput


class Sleep(BotTask):
    def __init__(self, record: TaskInput) -> None:
        self.record = record

    async def run(self):
        await asyncio.sleep(args.wait)
        return {"value": self.record["value"] + 1}


class Cancellable(Sleep):
    timeout, isolated = 60, False


class Once(Sleep):
    repeatable = False


class Block(Sleep):
    def run(self):
        time.sleep(args.wait)
        return {"value": self.record["value"] + 1}


def call():
    from odf_http import AsyncHttp

    class Call(Sleep):
        def __init__(self, record: TaskInput, http: AsyncHttp) -> None:
            self.record, self.http = record, http

        async def run(self):
            await self.http.post(args.variant)
            return {"value": self.record["value"] + 1}

    return Call


def read():
    from sqlalchemy.orm import Mapped

    from odf.transaction import Repository, TransactionalEntity

    class Note(TransactionalEntity):
        value: Mapped[int]

    class Read(Sleep):
        def __init__(self, record: TaskInput, notes: Repository[Note]) -> None:
            self.record, self.notes = record, notes

        async def run(self):
            self.notes.find_all(self.record["_sys_transaction_id"])
            return await super().run()

    return Read


def watch():
    me = psutil.Process()
    while not ended.wait(0.5):
        peaks["descriptors"] = max(peaks["descriptors"], me.num_fds())
        if args.database:
            peaks["sockets"] = max(peaks["sockets"], len(me.net_connections("all")))


def run(records):
    odf.submit("chain", ({"value": 0} for _ in records))
    odf.run_until_idle()
    ended.set()
    peaks["MB"], peaks["cpu"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024, time.process_time() - before


kinds = {"": Sleep, "timed": Cancellable, "once": Once, "blocking": Block}
task = kinds.get(args.variant) or (read() if args.variant == "entities" else call())
peaks, ended = {"descriptors": 0, "sockets": 0}, threading.Event()
with Odf.of(
    Process("chain", [task] * STEPS, concurrency=args.in_flight), dataDir=folder, databaseUrl=args.database
) as odf:
    threading.Thread(target=watch, daemon=True).start()
    before = time.process_time()
    measure(run, lambda: sum(one.variables["value"] == STEPS for one in odf.records("chain", state="completed")), peaks)
