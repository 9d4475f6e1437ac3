"""Lists of errors, manual tasks, events and files."""

from typing import Any

from odf.app.lookup import NotFound, find, number_of
from odf.app.models import AttachedFile, ErrorGroup, ManualTaskInfo
from odf.app.records import Records
from odf.app.where import Where as Where
from odf.core import ErrorEntity, Event, UsageError, values
from odf.core.clock import moment
from odf.engine.catalog import unknown
from odf.engine.reading import read_errors
from odf.engine.rows import HISTORY
from odf.manual.inbox import PRIORITIES, question_at

_GROUPS = "SELECT max(id), count(*), min(time), max(time) FROM {error} WHERE "
_TASKS = """
    SELECT m.id, record_id, error_id, definition, teams, priority, created, due, closed_at, m.data, answer,
           name, step, m.process, reference, description, state, closed_by
    FROM {manual} m JOIN {record} r ON r.id = record_id JOIN {txn} x ON x.id = r.txn_id WHERE """


class Listing(Records):
    def errors(
        self, process: str | None = None, *, group: str | None = None, include_closed: bool = False,
        limit: int | None = None, after: str | None = None, newest_first: bool = False,
    ) -> list[ErrorEntity]:  # fmt: skip
        """The open errors, oldest first."""
        where = Where() if include_closed else Where("resolution IS NULL")
        where.add("process = ?", self._process(process)).add("cause = ?", group and self._group(group))
        return read_errors(self._engine, *where.page({"e.id": number_of(self._engine, after)}, newest_first, limit))

    def error(self, id: object) -> ErrorEntity:
        return read_errors(self._engine, "e.id = ?", find(self._engine, id, "error").number)[0]

    def error_groups(self, limit: int | None = None, offset: int = 0) -> list[ErrorGroup]:
        """The open errors by cause, the largest group first."""
        return self._groups(*Where("resolution IS NULL GROUP BY cause").ordered("2 DESC, 1 DESC", limit, offset))

    def error_group(self, group: str) -> ErrorGroup:
        for found in self._groups("resolution IS NULL AND cause = ? GROUP BY cause", self._group(group)):
            return found
        raise NotFound(f"the errors of the group '{group}' were just closed")

    def tasks(
        self, *, teams: list[str] | None = None, team: str | None = None, priority: str | None = None,
        overdue: bool = False, limit: int | None = None, offset: int = 0,
    ) -> list[ManualTaskInfo]:  # fmt: skip
        """The open manual tasks, the most urgent first.

        `teams` keeps those for any of them or for no team, and `team` only those that name it.
        """
        if priority is not None and priority not in PRIORITIES:
            raise unknown("priority", priority, list(PRIORITIES))
        names_team = "replace(',' || teams || ',', ?, '') <> ',' || teams || ','"
        where = Where("state = 'open'").add(names_team, team and f",{team},")
        where.add("priority = ?", priority and PRIORITIES.index(priority))
        where.add("due <= ?", self._engine.clock.time() if overdue else None)
        if teams is not None:
            tests = ["teams = ''", *[names_team] * len(teams)]
            where.add(f"({' OR '.join(tests)})", *[f",{one}," for one in teams])
        order = "priority DESC, coalesce(due, 1e18), m.id"
        page, *parameters = where.ordered(order, limit, offset)
        return self._tasks(f"m.id IN (SELECT id FROM {{manual}} m WHERE {page}) ORDER BY {order}", *parameters)

    def task(self, id: object) -> ManualTaskInfo:
        return self._tasks("m.id = ?", find(self._engine, id, "manual").number)[0]

    def teams(self) -> list[str]:
        """The teams that have open manual tasks."""
        rows = self._all("SELECT DISTINCT teams FROM {manual} WHERE state = 'open' AND teams <> ''")
        return sorted({team for row in rows for team in row[0].split(",")})

    def events(
        self, *, audit: bool = False, kind: str | None = None, process: str | None = None, by: str | None = None,
        limit: int = 100, before: int | None = None,
    ) -> list[Event]:  # fmt: skip
        """The newest lines of history that are not routine. With `audit`, what operators did.

        `kind` is a kind or its start, such as `alert.`. `before` is the last id of the page before.
        """
        where = Where("actor IS NOT NULL" if audit else "notable = 1").add("id < ?", before).add("actor = ?", by)
        where.add("process = ?", self._process(process)).add("substr(kind, 1, ?) = ?", len(kind or ""), kind)
        return self._events(*where.ordered("id DESC", limit))

    def file(self, id: object) -> tuple[AttachedFile, bytes]:
        number = find(self._engine, id, "file").number
        [(content,)] = self._all("SELECT content FROM {file} WHERE id = ?", number)
        return self._files("id = ?", number)[0], bytes(content)

    def _group(self, prefix: str) -> str:
        sql = "SELECT cause FROM {error} WHERE resolution IS NULL AND cause > ? AND cause < ? ORDER BY cause LIMIT 1"
        prefix = prefix.strip().lower()
        first = self._all(sql.replace(">", ">="), prefix, prefix + "g")
        if not first or not prefix:
            raise NotFound(f"no open errors are in a group that starts with '{prefix[:80]}'")
        if self._all(sql, first[0][0], prefix + "g"):
            raise UsageError(f"'{prefix}' is the start of several groups; give more of it")
        return str(first[0][0])

    def _groups(self, where: str, *parameters: Any) -> list[ErrorGroup]:
        groups = self._all(_GROUPS + where, *parameters)
        newest = {error.id: error for error in read_errors(self._engine, "e.id {in}", [group[0] for group in groups])}
        shared = {"group", "process", "step", "task", "type", "code", "place", "message"}
        return [
            ErrorGroup(
                count=count, first_seen=moment(first), last_seen=moment(last), example=example,
                **newest[example].model_dump(include=shared),
            )
            for number, count, first, last in groups
            if (example := self._engine.ids.public(number)) in newest
        ]  # fmt: skip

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
