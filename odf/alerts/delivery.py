"""Each alert starts a record of its channel's process, in the commit that raised it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from odf.alerts.alert import AlertTask
from odf.core import BotTask, Failure, Process, TaskOutput, values
from odf.core.clock import moment
from odf.core.rung import Rung
from odf.engine import Changes, Course, Data, Engine, Listener, Move, Outcome, Token, compile_process, open_error
from odf.recovery import Retry

PREFIX = "alerts."
RETRIES = 150
MAX_DELAY = 600
MAX_LEFT = 100
_LEFT = "alerts left"


def deliver_alerts(engine: Engine, channel: str, task: type[AlertTask]) -> None:
    """Have every alert sent by this task. Call it from `odf_setup`.

    It adds the process `alerts.<channel>`, which retries for about a day.
    """
    process = add_delivery(engine, channel, [task])
    engine.listeners.append(_Channel(process))
    engine.reviews.append(partial(_take_over, process))


def add_delivery(engine: Engine, channel: str, steps: Sequence[type[BotTask]]) -> str:
    """Add a process that tells people of something other than alerts. Returns its name, for `start_delivery`."""
    recovery = (Retry(retries=RETRIES, max_delay=MAX_DELAY), _KeepOpen())
    process = Process(PREFIX + channel, steps, concurrency=1, recovery=recovery)
    engine.sources.append(lambda: [compile_process(engine, process)])
    return process.name


def start_delivery(changes: Changes, process: str, variables: values.Variables) -> None:
    """Start a record of a process that `add_delivery` made. It isn't counted among the use case's transactions."""
    txn = changes.start_transaction("IN_PROGRESS", standing=True)
    changes.start_record(txn, changes.engine.catalog.graphs[process], values.encode(variables))


@dataclass
class _Channel(Listener):
    """Among an engine's listeners, it says that this program can queue alerts for the process."""

    process: str


def _take_over(process: str, changes: Changes) -> None:
    """Let other programs know of this channel, and queue what they have left for it."""
    if changes.peek(_LEFT).get(process) != []:
        left = changes.cell(_LEFT).value
        for alert in _recent(left.get(process, []), changes.now):
            start_delivery(changes, process, alert)
        left[process] = []


def _recent(left: list[Data], now: float) -> list[values.Variables]:
    """A channel that is gone for good must not gather alerts for ever."""
    alerts = map(values.unpack, left[-MAX_LEFT:])
    return [alert for alert in alerts if now - alert["time"].timestamp() < 86_400]


@dataclass
class Dispatch(Listener):
    """Starts a delivery on each of this program's channels, and leaves the alert for a worker on any other."""

    usecase: str

    def alerted(self, changes: Changes, kind: str, detail: Data) -> None:
        if (detail.get("process") or "").startswith(PREFIX):
            return  # an alert about a delivery would need a delivery
        rest = dict(detail)
        known = {name: rest.pop(name, None) for name in ("message", "process", "step", "record")}
        alert = {"usecase": self.usecase, "kind": kind, "time": moment(changes.now), **known, "detail": rest}
        own = [one.process for one in changes.engine.listeners if isinstance(one, _Channel)]
        for process in own:
            start_delivery(changes, process, alert)
        for process in changes.peek(_LEFT).keys() - own:
            left = changes.cell(_LEFT).value
            left[process] = [*map(values.pack, [*_recent(left[process], changes.now), alert])]


class _KeepOpen(Rung):
    """The last rung, in place of the error-handling module, which might stop the channel or abort the alert."""

    def takes(self, failure: Failure) -> bool:
        return True

    def decide(self, failure: Failure, used: int) -> TaskOutput:
        return _OpenError()


class _OpenError(Move):
    opens_error = True
    course = Course.ASKS

    def apply(self, changes: Changes, token: Token, outcome: Outcome) -> None:
        assert outcome.failure
        open_error(changes, token, outcome.failure)
