"""Small tasks for behaviour tests."""

from odf.core import BotTask, ManualTask, Process, TaskInput
from odf.multiprocess import ErrorMonitorTask, FinalizeErrorHandlingTask
from odf.transaction import CurrentTransaction, ErrorHandlingTask, JoinTask, SplitTask

MODULES = ["fail-fast", "persisting", "multi-process"]
ERROR_HANDLING = Process(
    "error handling", [ErrorMonitorTask, ErrorHandlingTask, ManualTask("decide"), FinalizeErrorHandlingTask]
)


class Bot(BotTask):
    def __init__(self, data: TaskInput, current: CurrentTransaction):
        self.data, self.current = data, current


def task(name, run=lambda self: None, base=Bot, **members):
    """A task class of this name, whose methods see `self.data` and `self.current`."""
    return type(name, (base,) if issubclass(base, Bot) else (base, Bot), {"run": run, "__module__": "bots", **members})


def split(rows, name="Split", **members):
    """Makes a child for each of `rows`, or for each that this function gives for the record's variables."""
    return task(name, base=SplitTask, split=lambda self: rows(self.data) if callable(rows) else rows, **members)


def join(seen, name="Join"):
    """Appends its list of children to `seen`."""
    return task(name, base=JoinTask, join=lambda self, children: seen.append(children))


def throw(error):
    raise error


class Trail(list):
    """Which step ran for which record, as "Step n". A step fails while that text is in `broken`."""

    def __init__(self, *broken, error=ValueError):
        super().__init__()
        self.broken, self.error, self.keys = set(broken), error, []

    def step(self, name, **members):
        def run(bot):
            self.append(line := f"{name} {bot.data['n']}")
            self.keys.append(bot.data.idempotency_key)
            if line in self.broken:
                raise self.error("broken")
            return {name: True}

        return task(name, run, **members)

    def undoable(self, name):
        return self.step(name, compensate=lambda bot, result: self.append(f"undo {name} {bot.data['n']}"))


def rows(*numbers):
    return [{"n": number} for number in numbers]


def places(odf, process=None):
    return [(record.state, record.step) for record in odf.records(process)]


def statuses(odf):
    return [(transaction.status, transaction.error_status) for transaction in odf.transactions()]


def story(odf, record):
    return [event.kind for event in odf.show(record).history]
