"""Lists of records, transactions, errors, manual tasks and events."""

from collections import defaultdict
from datetime import datetime
from typing import Any, get_args

from odf.app.facet import Facet
from odf.app.lookup import NotFound, find
from odf.app.models import AttachedFile, ErrorGroup, ManualTaskInfo, Position, Record, RecordState
from odf.core import ErrorEntity, Event, UsageError, values
from odf.core.clock import moment
from odf.core.transaction import Transaction
from odf.engine import Engine
from odf.engine.catalog import unknown
from odf.engine.reading import read_errors, read_transactions
from odf.engine.rows import FAILED, HELD, HISTORY, READY, RUNNING, STANDING, WAITING
from odf.manual.inbox import PRIORITIES, question_at
from odf.store.database import Row

STATES: dict[int, RecordState] = {
    FAILED: "failed",
    RUNNING: "running",
    READY: "ready",
    WAITING: "waiting",
    HELD: "waiting",
}
_RECORDS = """
    SELECT r.id, process, outcome, variables, txn_id, standing, reference, status, r.started, r.ended, definition
    FROM {record} r JOIN {txn} x ON x.id = r.txn_id WHERE """
_SHOWN = f"(x.standing = 0 OR EXISTS (SELECT 1 FROM {{token}} t WHERE t.id = r.id AND t.state = {FAILED}))"
_IN_STATE = f"""r.id IN (
    SELECT record_id FROM {{token}} t WHERE state BETWEEN ? AND ? AND (role <> {STANDING} OR state = {FAILED})
    AND NOT EXISTS (SELECT 1 FROM {{token}} u WHERE u.record_id = t.record_id AND u.state < ?))"""
_TASKS = """
    SELECT m.id, record_id, error_id, definition, teams, priority, created, due, closed_at, m.data, answer,
           name, step, m.process, reference, description, state, closed_by
    FROM {manual} m JOIN {record} r ON r.id = record_id JOIN {txn} x ON x.id = r.txn_id WHERE """


class Where:
    """SQL conditions, each left out if its parameter is `None`."""

    def __init__(self, *always: str) -> None:
        self._conditions, self.parameters = list(always) or ["1 = 1"], list[Any]()

    def add(self, condition: str, *parameters: Any) -> "Where":
        if all(one is not None for one in parameters):
            self._conditions.append(condition)
            self.parameters += [one.timestamp() if isinstance(one, datetime) else one for one in parameters]
        return self

    def page(
        self, engine: Engine, column: str, after: str | None, newest_first: bool, limit: int | None
    ) -> tuple[Any, ...]:
        """The clause and its parameters, in id order from behind the full id `after`."""
        self.add(f"{column} {'<' if newest_first else '>'} ?", after and engine.ids.number(after))
        return self.ordered(f"{column} DESC" if newest_first else column, limit)

    def ordered(self, order: str, limit: int | None = None, offset: int = 0) -> tuple[Any, ...]:
        sql = f"{' AND '.join(self._conditions)} ORDER BY {order} LIMIT ? OFFSET ?"
        return sql, *self.parameters, 2**62 if limit is None else limit, offset


def waits_for(state: int, key: str | None, timed: bool, failed_before: bool, has_children: bool) -> str | None:
    """One word for why a token rests."""
    if state not in (WAITING, HELD):
        return None
    if state == HELD:
        return "family"
    if key:
        return key.partition(":")[0]
    return "children" if has_children or not timed else "retry" if failed_before else "timer"


class Listing(Facet):
    def records(
        self, process: str | None = None, *, state: str | None = None, status: str | None = None,
        reference: str | None = None, since: datetime | None = None, until: datetime | None = None,
        limit: int | None = None, after: str | None = None, newest_first: bool = False,
    ) -> list[Record]:  # fmt: skip
        """Records, oldest first. `status` and `reference` are their transaction's. `after` is the last id of the page before."""
        where = Where(_SHOWN).add("process = ?", self._process(process)).add("status = ?", status)
        where.add("reference = ?", reference).add("r.started >= ?", since).add("r.started < ?", until)
        if state is not None and state not in get_args(RecordState):
            raise unknown("state", state, list(get_args(RecordState)))
        if live := [number for number, name in STATES.items() if name == state]:
            where.add(_IN_STATE, live[0], live[-1], live[0])
        elif state:
            where.add(f"outcome = '{state}'")
        return self._records(*where.page(self._engine, "r.id", after, newest_first, limit))

    def transactions(
        self, *, status: str | None = None, reference: str | None = None, stranded: bool = False,
        limit: int | None = None, after: str | None = None, newest_first: bool = False,
    ) -> list[Transaction]:  # fmt: skip
        where = (
            Where("x.stranded = 1" if stranded else "1 = 1")
            .add("x.status = ?", status)
            .add("x.reference = ?", reference)
        )
        return read_transactions(self._engine, *where.page(self._engine, "x.id", after, newest_first, limit))

    def errors(
        self, process: str | None = None, *, group: str | None = None, include_closed: bool = False,
        limit: int | None = None, after: str | None = None, newest_first: bool = False,
    ) -> list[ErrorEntity]:  # fmt: skip
        """The open errors, oldest first."""
        where = Where("1 = 1" if include_closed else "resolution IS NULL").add("process = ?", self._process(process))
        where.add("cause = ?", group and self._group(group))
        return read_errors(self._engine, *where.page(self._engine, "e.id", after, newest_first, limit))

    def error(self, id: object) -> ErrorEntity:
        return read_errors(self._engine, "e.id = ?", find(self._engine, id, "error").number)[0]

    def error_groups(self, limit: int | None = None) -> list[ErrorGroup]:
        """The open errors by cause, the largest group first."""
        sql = "SELECT max(id), count(*), min(time), max(time) FROM {error} WHERE resolution IS NULL GROUP BY cause"
        groups = self._all(f"{sql} ORDER BY 2 DESC, 1 DESC LIMIT ?", 2**62 if limit is None else limit)
        newest = {error.id: error for error in read_errors(self._engine, "e.id {in}", [group[0] for group in groups])}
        shared = {"group", "process", "step", "task", "type", "code", "place", "message"}
        return [
            ErrorGroup(
                count=count,
                first_seen=moment(first),
                last_seen=moment(last),
                example=example,
                **newest[example].model_dump(include=shared),
            )
            for number, count, first, last in groups
            if (example := self._engine.ids.public(number)) in newest
        ]

    def tasks(
        self, *, teams: list[str] | None = None, limit: int | None = None, offset: int = 0
    ) -> list[ManualTaskInfo]:
        """The open manual tasks, the most urgent first. With `teams`, those for any of them or for no team."""
        where = Where("state = 'open'")
        if teams is not None:
            tests = ["teams = ''", *["replace(',' || teams || ',', ?, '') <> ',' || teams || ','"] * len(teams)]
            where.add(f"({' OR '.join(tests)})", *[f",{team}," for team in teams])
        return self._tasks(*where.ordered("priority DESC, coalesce(due, 1e18), m.id", limit, offset))

    def task(self, id: object) -> ManualTaskInfo:
        return self._tasks("m.id = ?", find(self._engine, id, "manual").number)[0]

    def events(self, *, audit: bool = False, limit: int = 100, before: int | None = None) -> list[Event]:
        """The newest lines of history that are not routine. With `audit`, what operators did."""
        where = Where("actor IS NOT NULL" if audit else "notable = 1").add("id < ?", before)
        return self._events(*where.ordered("id DESC", limit))

    def file(self, id: object) -> tuple[AttachedFile, bytes]:
        number = find(self._engine, id, "file").number
        return self._files("id = ?", number)[0], bytes(
            self._all("SELECT content FROM {file} WHERE id = ?", number)[0][0]
        )

    def _process(self, name: str | None) -> str | None:
        if name is not None and name not in self._engine.catalog.names:
            raise unknown("process", name, self._engine.catalog.names)
        return name

    def _group(self, prefix: str) -> str:
        sql = "SELECT cause FROM {error} WHERE resolution IS NULL AND cause > ? AND cause < ? ORDER BY cause LIMIT 1"
        prefix = prefix.strip().lower()
        first = self._all(sql.replace(">", ">="), prefix, prefix + "g")
        if not first or not prefix:
            raise NotFound(f"no open errors are in a group that starts with '{prefix[:80]}'")
        if self._all(sql, first[0][0], prefix + "g"):
            raise UsageError(f"'{prefix}' is the start of several groups; give more of it")
        return str(first[0][0])

    def _records(self, where: str, *parameters: Any) -> list[Record]:
        rows = self._all(_RECORDS + where, *parameters)
        positions = self._positions([row[0] for row in rows if row[2] is None])
        if ended := [row[0] for row in rows if row[2] is None and row[0] not in positions]:  # between the two reads
            again = {row[0]: row for row in self._all(_RECORDS + "r.id {in}", ended)}
            rows = [again.get(row[0], row) for row in rows]
        return [self._record(row, positions[row[0]]) for row in rows]

    def _record(self, row: Row, positions: list[Position]) -> Record:
        number, process, outcome, variables, txn, standing, reference, status, started, ended, definition = row
        public = self._engine.ids.public
        return Record(
            id=public(number), process=process, state=outcome or positions[0].state,
            step=positions[0].step if positions else None, variables=values.decode(variables),
            transaction=None if standing else public(txn), reference=reference, status=None if standing else status,
            started=moment(started), ended=ended and moment(ended), positions=positions, definition=definition,
        )  # fmt: skip

    def _positions(self, records: list[int]) -> dict[int, list[Position]]:
        sql = "SELECT record_id, node, state, wait_key, due, attempt, pending FROM {token} WHERE record_id {in}"
        positions = defaultdict(list)
        for record, node, state, key, due, attempt, pending in self._all(f"{sql} ORDER BY state, pending, id", records):
            reason = waits_for(state, key, due is not None, attempt > 0, pending > 0)
            positions[record].append(
                Position(step=node, state=STATES[state], waits_for=reason, due=due and moment(due))
            )
        return positions

    def _tasks(self, where: str, *parameters: Any) -> list[ManualTaskInfo]:
        public, now, tasks = self._engine.ids.public, self._engine.clock.time(), []
        forms: dict[tuple[str, str], Any] = {}
        for row in self._all(_TASKS + where, *parameters):
            number, record, error, definition, teams, priority, created, due, closed, data, answer, *rest = row
            plain = dict(
                zip(("name", "step", "process", "reference", "description", "state", "closed_by"), rest, strict=True)
            )
            if (place := (definition, plain["step"])) not in forms:
                question = question_at(self._engine, *place)
                forms[place] = question and question.form and question.form.model_json_schema(by_alias=False)
            tasks.append(ManualTaskInfo(
                id=public(number), record=public(record), error=error and public(error), form=forms[place],
                teams=teams.split(",") if teams else [], priority=PRIORITIES[priority], created=moment(created),
                due=due and moment(due), overdue=plain["state"] == "open" and due is not None and due <= now,
                data=values.decode(data), answer=answer and values.decode(answer), closed_at=closed and moment(closed),
                **plain,
            ))  # fmt: skip
        return tasks

    def _events(self, where: str, *parameters: Any) -> list[Event]:
        rows = self._all(f"SELECT {', '.join(HISTORY)}, id FROM {{history}} WHERE {where}", *parameters)
        return [self._engine.event(row, row[-1]) for row in rows]

    def _files(self, where: str, *parameters: Any) -> list[AttachedFile]:
        public = self._engine.ids.public
        rows = self._all(
            f"SELECT id, record_id, step, attempt, name, length(content), time FROM {{file}} WHERE {where}", *parameters
        )
        return [
            AttachedFile(
                id=public(number),
                record=public(record),
                step=step,
                attempt=attempt,
                name=name,
                size=size,
                time=moment(time),
            )
            for number, record, step, attempt, name, size, time in rows
        ]
