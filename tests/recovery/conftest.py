import pytest

from odf.core import BotTask, Clock, Process, TaskInput, hookimpl


class Outside:
    """The outside world: it lists every call, and each task does what the test says."""

    def __init__(self, clock):
        self.clock, self.calls, self.does, self.alerts = clock, [], {}, []

    def task(self, name, does=None, undo=None, **options):
        """A task class. With `undo` it has a `compensate`, which calls `undo` if that is a function."""
        outside, self.does[name] = self, does

        def __init__(self, record: TaskInput, clock: Clock):
            self.record = record

        def run(self):
            outside.calls.append((name, dict(self.record), outside.clock.time(), self.record.idempotency_key))
            action = outside.does[name]
            if isinstance(action, BaseException):
                raise action
            return action(self.record) if callable(action) else action

        def compensate(self, result):
            outside.calls.append((f"undo {name}", result, outside.clock.time(), self.record.idempotency_key))
            if callable(undo):
                undo(self.record)

        return type(
            name,
            (BotTask,),
            {"__init__": __init__, "run": run, **options} | ({"compensate": compensate} if undo else {}),
        )

    @property
    def names(self):
        return [call[0] for call in self.calls]

    def of(self, name, field):
        return [call[("name", "data", "time", "key").index(field)] for call in self.calls if call[0] == name]

    @hookimpl
    def odf_event(self, event):
        if event.is_alert:
            self.alerts.append(event.kind.removeprefix("alert."))


@pytest.fixture
def outside(clock):
    return Outside(clock)


@pytest.fixture
def begin(start, outside):
    """Open one process, `p`, under `persisting`, and submit rows to it. Call it without rows to restart."""

    def begin(*steps, rows=({},), module="persisting", **options):
        odf = start(Process("p", list(steps), **options), errorHandlingModule=module, plugins=[outside])
        odf.submit("p", rows)
        return odf

    return begin
