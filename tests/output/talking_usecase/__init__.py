import time

from odf.core import BotTask, Logger, Process, TaskInput, hookimpl
from odf.secrets import Secrets


class Plain(BotTask):
    def __init__(self, record: TaskInput, log: Logger, secrets: Secrets):
        self.record, self.log, self.secret = record, log, secrets.get("bank")

    def run(self):
        self.log.info("logged {}", self.secret)
        print("printed", self.secret)


class Timed(Plain):
    timeout = 2

    def run(self):
        super().run()
        time.sleep(60 if self.record["n"] == "stuck" else 0)


@hookimpl
def odf_processes():
    return [Process("talk", [Plain, Timed])]
