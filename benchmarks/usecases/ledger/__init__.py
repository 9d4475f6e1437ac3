"""One step, which fails until its order is corrected."""

from odf.core import BotTask, Process, TaskInput, hookimpl


class Book(BotTask):
    def __init__(self, order: TaskInput) -> None:
        self.order = order

    def run(self):
        if self.order["broken"]:
            raise ConnectionError(f"the ledger refused order {self.order['number']}")
        return {"booked": True}


@hookimpl
def odf_processes():
    return [Process("orders", [Book])]
