"""Finding manual tasks, and what a person needs to answer one."""

from functools import cache
from typing import Any, Unpack

import orjson

from odf.app.facet import listed
from odf.app.lookup import find
from odf.app.models import AttachedFile, ManualTaskInfo
from odf.app.records import Records
from odf.app.selection import RECORDS, Selection
from odf.app.where import Where
from odf.core import values
from odf.core.clock import moment
from odf.core.view import View
from odf.engine import unknown
from odf.manual import PRIORITIES, Question, answering, documents
from odf.manual.request import fold
from odf.manual.rows import IS_REVIEW, Terms, barred_in, barred_text, question_at, read_task, teams_in
from odf.store.database import Row

_TASKS = f"""
    SELECT definition, step, form, CASE WHEN form IS NULL THEN {IS_REVIEW} END, m.id, record_id, error_id, name,
           m.process, teams, priority, state, closed_by, created, m.due, closed_at, m.data, answer, reference,
           description, assignee, barred, terms, coalesce((SELECT in_doubt FROM {{error}} e WHERE e.id = m.error_id), 0)
    FROM {{manual}} m JOIN {{record}} r ON r.id = record_id JOIN {{txn}} x ON x.id = r.txn_id WHERE """
# It leaps through the index from each value to the next, where DISTINCT would read every open task.
_TEAM_LISTS = """
    WITH RECURSIVE lists (teams) AS (
        SELECT min(teams) FROM {manual} WHERE state = 'open' UNION ALL
        SELECT (SELECT min(m.teams) FROM {manual} m WHERE state = 'open' AND m.teams > lists.teams)
        FROM lists WHERE lists.teams IS NOT NULL
    ) SELECT teams FROM lists WHERE teams IS NOT NULL"""
_ORDER = "priority DESC, coalesce(m.due, 1e18), m.id"
_BEHIND = "priority <= ? AND (priority < ? OR (coalesce(m.due, 1e18), m.id) > (?, ?))"


class TaskFilters(Selection, total=False):
    """Open tasks that meet all of these. Names of teams and people are compared whatever their case.

    `teams` keeps those for any of them and, unless `teamless` is false, those for no team. With `user`, it also keeps
    that person's own, and `answerable` then leaves out those that are another's, or that four eyes keep from them.
    `team` keeps only those that name it.
    """

    teams: list[str] | None
    teamless: bool
    user: str | None
    answerable: bool
    team: str | None
    assignee: str | None
    priority: str | None
    overdue: bool


class TaskForm(View):
    """How a task's form starts now, by field name.

    `values` are the record's, with `None` for each decision that starts empty, and `defaults` are those that a
    factory makes. The fields in `anew` must be answered although they have a default. `answered_by` has who answered
    the record's other tasks. `barred` has each person whom four eyes refuse, in lower case, and the task that they did.

    With `checks_later`, the process may still refuse an answer. Until it has taken it, the task `is_being_checked`.
    After a `refusal`, the task in `asked_again` opens, and has the `refused_answer`.
    """

    values: dict[str, Any]
    defaults: dict[str, Any]
    anew: list[str]
    answered_by: dict[str, str]
    barred: dict[str, str]
    checks_later: bool
    is_being_checked: bool
    refusal: str | None
    asked_again: str | None
    refused_answer: dict[str, Any] | None


class Inbox(Records):
    def tasks(
        self, *, limit: int | None = None, offset: int = 0, after: object = None, **filters: Unpack[TaskFilters]
    ) -> list[ManualTaskInfo]:
        """The open manual tasks, the most urgent first. `after` is a task, open or not, to start behind."""
        where = self._open_tasks(**filters)
        if after is not None:
            number = find(self._engine, after, "manual").number
            [(priority, due)] = self._all("SELECT priority, coalesce(due, 1e18) FROM {manual} WHERE id = ?", number)
            where.add(_BEHIND, priority, priority, due, number)
        page, *parameters = where.ordered(_ORDER, limit, offset)
        numbers = [row[0] for row in self._all(f"SELECT id FROM {{manual}} m WHERE {page}", *parameters)]
        return self._tasks(f"m.id {{in}} AND state || '' = 'open' ORDER BY {_ORDER}", numbers)

    def count_tasks(self, **filters: Unpack[TaskFilters]) -> int:
        """How many `tasks` would list."""
        sql, *parameters = self._open_tasks(**filters).clause()
        return int(self._all(f"SELECT count(*) FROM {{manual}} m WHERE {sql}", *parameters)[0][0])

    def task(self, id: object) -> ManualTaskInfo:
        return self._tasks("m.id = ?", find(self._engine, id, "manual").number)[0]

    def teams(self) -> list[str]:
        """The teams that have open manual tasks."""
        return sorted({fold(team): team for row in self._all(_TEAM_LISTS) for team in teams_in(row[0])}.values())

    def task_form(self, id: object) -> TaskForm:
        asked = answering.look_at(self._engine, find(self._engine, id, "manual").number)
        task, question = asked.task, asked.question or Question()
        later = self._tasks(
            "m.record_id = ? AND m.token_id = ? AND m.id > ? ORDER BY m.id", task.record_id, task.token_id, task.id
        )
        again = later[0] if later and task.state == "refused" else None
        is_there = bool(self._all("SELECT 1 FROM {token} WHERE id = ? AND node = ?", task.token_id, task.step))
        return TaskForm(
            values=self._masked(question.starting_values(asked.situation)), defaults=question.made_defaults(),
            anew=[slot.name for slot in question.anew(asked.situation.set_before)], barred=asked.barred,
            answered_by={name: who for name, who in asked.answered_by.items() if name != task.name or not task.answer},
            checks_later=question.checks_later, refusal=again.refusal if again else None,
            asked_again=again.id if again else None,
            is_being_checked=question.checks_later and task.state == "completed" and is_there and not later,
            refused_answer=next((one.answer for one in self._tasks("m.id = ?", task.terms.refused or 0)), None),
        )  # fmt: skip

    def task_files(self, id: object) -> list[AttachedFile]:
        """The files of a task's record. Those that its `show` names come first."""
        number = find(self._engine, id, "manual").number
        with self._engine.database.read() as link:
            numbers = documents.files_of(link, read_task(link, number))
        found = {file.id: file for file in self._files("id {in}", numbers)}
        return [found[public] for public in map(self._engine.ids.public, numbers) if public in found]

    def _open_tasks(
        self, teams: list[str] | None = None, teamless: bool = True, user: str | None = None, answerable: bool = False,
        team: str | None = None, assignee: str | None = None, priority: str | None = None, overdue: bool = False,
        **selection: Any,
    ) -> Where:  # fmt: skip
        if priority is not None and priority not in PRIORITIES:
            raise unknown("priority", priority, list(PRIORITIES))
        where, person = Where("state = 'open'"), user and fold(user)
        where.add("priority = ?", priority and PRIORITIES.index(priority)).add(
            "holder = ?", assignee and fold(assignee)
        )
        where.add("due <= ?", self._engine.clock.time() if overdue else None)
        where.add("m.step = ?", selection.pop("step", None))
        where.add("m.process = ?", self._process(selection.pop("process", None)))
        referred = f"m.record_id IN (SELECT r.id FROM {RECORDS} WHERE x.reference = ?)"
        self._of_records(where.add(referred, selection.pop("reference", None)), "m.record_id", selection)
        where.add("teams {in}", self._lists_with([team]) if team else None)
        if teams is not None:
            lists = self._lists_with(listed(teams)) + [""] * teamless
            where.add(*("(holder = ? OR teams {in})", person, lists) if person else ("teams {in}", lists))
        if person and answerable:
            where.add("(holder = '' OR holder = ?)", person)
            where.add("(barred = '' OR replace(barred, ?, '') = barred)", barred_text([person]))
        return where

    def _lists_with(self, teams: list[str]) -> list[str]:
        """The lists of teams that open tasks have, as they are stored, which hold any of these."""
        wanted = set(map(fold, teams))
        lists = [row[0] for row in self._all(_TEAM_LISTS)] if wanted else []
        return [text for text in lists if not wanted.isdisjoint(map(fold, teams_in(text)))]

    def _tasks(self, where: str, *parameters: Any) -> list[ManualTaskInfo]:
        form_at = cache(self._form_at)
        return [self._task(row, form_at(*row[:4])) for row in self._all(_TASKS + where, *parameters)]

    def _form_at(self, definition: str, step: str, stored: str | None, is_review: bool) -> dict[str, Any] | None:
        question = None if stored else question_at(self._engine, definition, step, None, is_review)
        form: dict[str, Any] | None = orjson.loads(stored or (question.schema if question else "null"))
        return form

    def _task(self, row: Row, form: dict[str, Any] | None) -> ManualTaskInfo:
        number, record, error, name, process, teams, priority, state, closed_by, created = row[4:14]
        due, closed, data, answer, reference, description, assignee, barred, text, in_doubt = row[14:]
        public, masked, terms = self._engine.ids.public, self._masked, Terms.of(text)
        return ManualTaskInfo(
            id=public(number), name=name, step=row[1], process=process, record=public(record), form=form, state=state,
            error=error and public(error), teams=teams_in(teams), priority=PRIORITIES[priority], assignee=assignee,
            created=moment(created), due=due and moment(due), closed_at=closed and moment(closed), closed_by=closed_by,
            overdue=state == "open" and due is not None and due <= self._engine.clock.time(), barred=barred_in(barred),
            data=masked(values.decode(data)), answer=answer and masked(values.decode(answer)), show=masked(terms.show),
            reference=masked(reference), description=masked(description), in_doubt=in_doubt, refusal=terms.reason,
        )  # fmt: skip

    def _files(self, where: str, *parameters: Any) -> list[AttachedFile]:
        public = self._engine.ids.public
        rows = self._all(
            f"SELECT id, record_id, step, attempt, name, length(content), time FROM {{file}} WHERE {where}", *parameters
        )
        return [
            AttachedFile(
                id=public(number), record=public(record), step=step, attempt=attempt, name=name, size=size,
                time=moment(time),
            )
            for number, record, step, attempt, name, size, time in rows
        ]  # fmt: skip
