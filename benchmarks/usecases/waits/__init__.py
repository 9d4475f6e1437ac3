"""Steps that wait 50 ms, as a call to another system does."""

import time

from odf.core import BotTask, Process, hookimpl


class Call(BotTask):
    def run(self):
        time.sleep(0.05)


@hookimpl
def odf_processes():
    return [Process("calls", [Call] * 5)]
