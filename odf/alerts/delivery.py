"""Each alert starts a record of its channel's process, in the commit that raised it."""

from collections.abc import Sequence
from dataclasses import dataclass

from odf.alerts.alert import AlertTask
from odf.core import BotTask, Failure, Process, TaskOutput, UseCase, values
from odf.core.clock import moment
from odf.core.rung import Rung
from odf.engine import Changes, Course, Data, Engine, Listener, Move, Outcome, Token, compile_process, open_error
from odf.recovery import Retry

PREFIX = "alerts."
RETRIES = 150
MAX_DELAY = 600


def deliver_alerts(engine: Engine, channel: str, task: type[AlertTask]) -> None:
    """Have every alert sent by this task. Call it from `odf_setup`.

    It adds the process `alerts.<channel>`, which retries for about a day.
    """
    engine.listeners.append(_Dispatch(add_delivery(engine, channel, [task]), engine.container.get(UseCase).name))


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
class _Dispatch(Listener):
    process: str
    usecase: str

    def alerted(self, changes: Changes, kind: str, detail: Data) -> None:
        if (detail.get("process") or "").startswith(PREFIX):
            return  # an alert about a delivery would need a delivery
        rest = dict(detail)
        known = {name: rest.pop(name, None) for name in ("message", "process", "step", "record")}
        alert = {"usecase": self.usecase, "kind": kind, "time": moment(changes.now), **known, "detail": rest}
        start_delivery(changes, self.process, alert)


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
