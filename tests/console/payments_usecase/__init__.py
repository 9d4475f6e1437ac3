import os

from fleet import note

from odf.core import BotTask, BusinessError, Process, TaskInput, hookimpl


class Pay(BotTask):
    def __init__(self, order: TaskInput):
        self.order = order

    def run(self):
        if not self.order["account"]:
            raise BusinessError("NO_ACCOUNT", "the account is missing")
        note("paid", [self.order["number"], self.order["account"], os.getpid()])


@hookimpl
def odf_processes():
    return [Process("payments", [Pay])]
