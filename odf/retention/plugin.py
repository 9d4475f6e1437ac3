"""The `retention` and `auditRetention` settings: workers purge once an hour, a batch at a time."""

from functools import partial

from pydantic import BaseModel, field_validator

from odf.core import UsageError, hookimpl
from odf.engine import Cell, Changes, Engine, lookups
from odf.retention.age import age_in_seconds
from odf.retention.purge import BATCH, purge_audit, purge_batch

CELL, AUDIT_CELL = "retention", "audit_retention"
INTERVAL = 3600
_PAUSE = 0.02
"""Between batches, so that other writers get their turn."""


class RetentionSettings(BaseModel):
    retention: float | None = None
    """How long finished work is kept, such as `90d`. By default, for ever."""
    retention_entities: bool = False
    """Whether a transaction's entities are deleted with it."""
    audit_retention: float | None = None
    """How long the audit trail is kept. By default, for ever."""

    @field_validator("retention", "audit_retention", mode="before")
    @classmethod
    def _read_age(cls, age: str | float | None) -> float | None:
        try:
            return None if age is None or str(age).lower() == "off" else age_in_seconds(age)
        except UsageError as error:
            raise ValueError(error) from None


@hookimpl
def odf_setup(engine: Engine) -> None:
    settings = engine.container.get(RetentionSettings)
    engine.alarms[CELL] = partial(_sweep, settings)
    engine.alarms[AUDIT_CELL] = partial(_sweep_audit, settings.audit_retention)
    for name, age in (CELL, settings.retention), (AUDIT_CELL, settings.audit_retention):
        if age is not None:
            engine.on_open.append(partial(_arm, engine, name))
            engine.reviews.append(partial(_review, name))


def _arm(engine: Engine, name: str) -> None:
    def arm(changes: Changes) -> None:
        changes.cell(name).due, changes.timed = changes.now, True

    with engine.database.read() as link:
        armed = lookups.cells.due(link, name)
    if armed is None:
        engine.commit(arm)


def _review(name: str, changes: Changes) -> None:
    """A wrong clock may have put the next sweep far ahead."""
    if (lookups.cells.due(changes.link, name) or 0) > changes.now + INTERVAL:
        changes.cell(name).due = changes.now


def _sweep_audit(age: float | None, changes: Changes, cell: Cell) -> None:
    if age is not None:
        lines = purge_audit(changes, changes.now - age)
        cell.due = changes.now + (INTERVAL if lines < BATCH else 0 if changes.engine.clock.virtual else _PAUSE)
        if lines:
            changes.log("retention.audit_purged", None, lines=lines)


def _sweep(settings: RetentionSettings, changes: Changes, cell: Cell) -> None:
    """A worker without the setting lets the alarm lapse."""
    after, count = cell.value.get("after", 0), cell.value.get("transactions", 0)
    cell.value = {}
    if settings.retention is None:
        return
    batch = purge_batch(changes, changes.now - settings.retention, after, settings.retention_entities)
    count += len(batch.transactions)
    if batch.after is not None:
        cell.value = {"after": batch.after, "transactions": count}
        cell.due = changes.now + (0 if changes.engine.clock.virtual else _PAUSE)
        return
    cell.due = changes.now + INTERVAL
    if count:
        changes.log("retention.purged", None, transactions=count)
