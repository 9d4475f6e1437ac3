"""Submitting work, and running a worker on it."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any

from pydantic import BaseModel

from odf.app.queries.overview import halted
from odf.app.queries.selection import listed
from odf.app.services.actors import operator
from odf.core import Duration, UsageError
from odf.core.clock import seconds
from odf.core.tasks import ProcessStopped
from odf.engine import Engine, Shift, Submission, SubmitOptions, Worker, intake
from odf.output import Capture


def submit(
    engine: Engine, process: str, rows: Iterable[Mapping[str, Any] | BaseModel], key: str | Sequence[str] | None,
    batch: str | None, reference: str | None, order_by: str | None, priority: int,
    not_before: datetime | Duration | None, source: str | None, by: str | None,
) -> Submission:  # fmt: skip
    if type(priority) is not int or abs(priority) > 1_000_000:
        raise UsageError(f"priority is a whole number from -1000000 to 1000000, not {priority!r}")
    terms = SubmitOptions(listed(key or ()), batch, reference, order_by, priority, _time(engine, not_before), source)
    return intake.submit(engine, engine.catalog.get(process), rows, terms, operator(by))


def work(engine: Engine, worker: Worker, shift: Shift) -> None:
    engine.container.get(Capture).start()
    worker.work(shift)


def raise_if_stopped(engine: Engine) -> None:
    for name, halt in halted(engine).items():
        if halt.state == "stopped":
            raise ProcessStopped(f"{halt.reason} (process '{name}' is stopped until `odf resume`)")


def _time(engine: Engine, when: datetime | Duration | None) -> float | None:
    if when is None:
        return None
    return when.timestamp() if isinstance(when, datetime) else engine.clock.time() + seconds(when)
