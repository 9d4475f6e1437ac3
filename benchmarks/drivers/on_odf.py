"""odf with its defaults, through its public API. The variant is the error-handling module."""

import threading

from workload import STEPS, args, folder, measure, work

from odf.app import Odf
from odf.core import BotTask, Process, TaskInput, hookimpl


class Add(BotTask):
    def __init__(self, record: TaskInput) -> None:
        self.record = record

    def run(self):
        value = self.record["value"]
        return {"value": work(self.record["record"], value + 1, value)}


def add_and_write():
    from sqlalchemy.orm import Mapped

    from odf.transaction import Repository, TransactionalEntity

    class Result(TransactionalEntity):
        value: Mapped[int]

    class AddAndWrite(Add):
        def __init__(self, record: TaskInput, results: Repository[Result]) -> None:
            self.record, self.results = record, results

        def run(self):
            self.results.create(Result(value=self.record["value"]))
            return super().run()

    return AddAndWrite


def error_handling():
    """Under multi-process, each failed record also goes through the Error Handling process, and is aborted."""
    from odf.multiprocess import ErrorHandlingTask, ErrorMonitorTask, FinalizeErrorHandlingTask

    class Abort(ErrorHandlingTask):
        def is_need_manual_error_handling(self, error):
            return False

    return Process("errors", [ErrorMonitorTask, Abort, FinalizeErrorHandlingTask])


class Bell:
    finished = threading.Semaphore(0)

    @hookimpl
    def odf_event(self, event):
        if event.kind == "record.completed":
            self.finished.release()


def run(records):
    odf.submit("chain", ({"record": record, "value": 0} for record in records))
    if served:
        Bell.finished.acquire()
    else:
        odf.run_until_idle()


served, stop = args.workload == "latency", threading.Event()
processes = [Process("chain", [add_and_write() if args.workload == "entity" else Add] * STEPS)]
processes += [error_handling()] if args.variant == "multi-process" else []
settings = {"dataDir": folder, "databaseUrl": args.database, "errorHandlingModule": args.variant}
with Odf.of(*processes, plugins=[Bell()] if served else [], **settings) as odf:
    server = threading.Thread(target=odf.serve if served else None, kwargs={"stop": stop})
    server.start()
    try:
        measure(run, lambda: sum(one.variables["value"] == STEPS for one in odf.records("chain", state="completed")))
    finally:
        stop.set()
        server.join()
