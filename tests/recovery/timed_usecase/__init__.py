import os
import subprocess
import sys
import time
from collections.abc import Iterator

from fleet import die, note

from odf.core import BotTask, BusinessError, Logger, OdfModule, Process, Step, TaskInput, hookimpl, resource
from odf.recovery import Compensate, Retry
from odf.transaction import CurrentTransaction


class Prices:
    def of(self):
        return "real"


class OtherPrices(Prices):
    def of(self):
        return "other"


class Browser:
    pass


class Desktop(OdfModule):
    @resource
    def browser(self) -> Iterator[Browser]:
        note("browser", "opened")
        yield Browser()
        note("browser", "closed")


class Act(BotTask):
    timeout = 1

    def __init__(self, record: TaskInput, prices: Prices, current: CurrentTransaction, logger: Logger):
        self.record, self.prices, self.current, self.logger = record, prices, current, logger

    def run(self):
        note("began", [time.time(), os.getpid()])
        print("not for the pipe")
        self.logger.info("from the child {}", "{braces}")
        self.current.get().reference = "set in the child"
        if self.record.attempt == 1:
            getattr(self, self.record["does"])()
        return {"price": self.prices.of(), "pid": os.getpid()}

    def nothing(self):
        pass

    def sleep(self):
        time.sleep(5)
        note("late")

    def spin(self):
        note("grandchild", subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"]).pid)
        sum(range(10**12))  # holds the GIL

    def refuse(self):
        raise BusinessError("NO", "refused", why={1})

    def crash(self):
        die()


class Untimed(Act):
    timeout = None


class ActAsync(Act):
    async def run(self):
        return super().run()


class Click(BotTask):
    def __init__(self, browser: Browser, record: TaskInput):
        self.record = record

    def run(self):
        time.sleep(self.record.get("sleep", 0))


class Reserve(BotTask):
    timeout = 1

    def run(self):
        pass

    def compensate(self, result):
        note("began", [time.time(), os.getpid()])
        time.sleep(600)


@hookimpl
def odf_processes():
    return [
        Process("plain", [Act]),
        Process("untimed", [Step(Untimed, name="Act")]),
        Process("namesake", [Step(Untimed, name="Act", timeout=600)]),
        Process("patient", [Step(Act, timeout=600)]),
        Process("retried", [Step(Act, recovery=(Retry(1, delay=0),))]),
        Process("async", [Step(ActAsync, recovery=(Retry(1, delay=0),))]),
        Process("once", [Step(Act, repeatable=False, recovery=(Retry(1, delay=0),))]),
        Process("browser", [Click, Step(Click, timeout=1)]),
        Process("undo", [Reserve, Step(Act, recovery=(Compensate(),))]),
    ]


@hookimpl
def odf_modules():
    return [Desktop()]
