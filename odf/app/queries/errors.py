"""Lists of errors, and their groups by cause."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, Unpack

from odf.app.models import ErrorGroup, ErrorsAtStep
from odf.app.queries.lookup import NotFound, find, number_of, numbers_in
from odf.app.queries.selection import Filters, full_group, listed, of_errors
from odf.app.queries.sql import Where, mask, select
from odf.core import ErrorEntity
from odf.core.clock import moment
from odf.engine import Engine, read_errors

_USERS_TEXT = ("reference", "message", "trace", "details", "input")
_GROUPS = """
    WITH places AS (
        SELECT cause, process, step, count(*) AS amount, max(id) AS id, min(time) AS first, max(time) AS last
        FROM {{error}} e WHERE {} GROUP BY cause, process, step
    ), causes AS (
        SELECT cause, max(id) AS newest, sum(amount) AS total, min(first) AS first, max(last) AS last FROM places
        GROUP BY cause HAVING {}
    ) SELECT newest, total, causes.first, causes.last, process, step, amount FROM places JOIN causes USING (cause)
    ORDER BY total DESC, newest DESC, amount DESC, process, step"""
_OF_RECORDS = """e.record_id {in}
    AND e.root_id IN (SELECT root_id FROM {record} r JOIN {txn} own ON own.id = r.txn_id WHERE r.id {in})"""


def list_errors(
    engine: Engine, process: str | None, records: Sequence[str] | None, in_doubt: bool, include_closed: bool,
    limit: int | None, after: str | None, newest_first: bool, **filters: Unpack[Filters],
) -> list[ErrorEntity]:  # fmt: skip
    where = Where() if include_closed else Where("resolution IS NULL")
    of_errors(engine, where, {**filters, "process": process}).add("in_doubt = ?", int(in_doubt) or None)
    numbers = None if records is None else [number_of(engine, record) for record in listed(records)]
    where.add(_OF_RECORDS, numbers, numbers)
    return errors_where(engine, *where.page({"e.id": number_of(engine, after)}, newest_first, limit))


def get_error(engine: Engine, id: object) -> ErrorEntity:
    return errors_where(engine, "e.id = ?", find(engine, id, "error").number)[0]


def errors_by_id(engine: Engine, ids: Sequence[str]) -> dict[str, ErrorEntity]:
    return {error.id: error for error in errors_where(engine, "e.id {in}", numbers_in(engine, ids))}


def error_groups(
    engine: Engine, limit: int | None, offset: int, process: str | None, in_doubt: bool, **filters: Unpack[Filters]
) -> list[ErrorGroup]:
    where = of_errors(engine, Where(), {**filters, "process": process}).add("in_doubt = ?", int(in_doubt) or None)
    return _groups(engine, where, limit, offset)


def error_group(engine: Engine, group: str) -> ErrorGroup:
    for found in _groups(engine, Where().add("cause = ?", full_group(engine, group))):
        return found
    raise NotFound(f"the errors of the group '{group}' were just closed")


def errors_where(engine: Engine, where: str, *parameters: Any) -> list[ErrorEntity]:
    return [
        error.model_copy(update={name: mask(engine, getattr(error, name)) for name in _USERS_TEXT})
        for error in read_errors(engine, where, *parameters)
    ]


def _groups(engine: Engine, where: Where, limit: int | None = None, offset: int = 0) -> list[ErrorGroup]:
    chosen, *parameters = where.add("resolution IS NULL").clause()
    page, *bounds = Where().ordered("total DESC, newest DESC", limit, offset)
    places, totals = defaultdict[int, list[ErrorsAtStep]](list), dict[int, tuple[int, int, float, float]]()
    for number, *total, process, step, count in select(engine, _GROUPS.format(chosen, page), *parameters, *bounds):
        totals[number] = (number, int(total[0]), total[1], total[2])
        places[number].append(ErrorsAtStep(process=process, step=step, count=count))
    groups = list(totals.values())
    newest = {error.id: error for error in errors_where(engine, "e.id {in}", [group[0] for group in groups])}
    shared = {"group", "process", "step", "task", "type", "code", "place", "message", "in_doubt"}
    return [
        ErrorGroup(
            count=count, first_seen=moment(first), last_seen=moment(last), example=example, places=places[number],
            **newest[example].model_dump(include=shared),
        )
        for number, count, first, last in groups
        if (example := engine.ids.public(number)) in newest
    ]  # fmt: skip
