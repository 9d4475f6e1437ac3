"""Finding manual tasks, and what a person needs to answer one."""

from collections.abc import Sequence
from functools import cache, partial
from typing import Any, Unpack

import orjson

from odf.app.models import AttachedFile, ManualTaskInfo
from odf.app.queries.files import files_where
from odf.app.queries.lookup import find, numbers_in
from odf.app.queries.selection import RECORDS, Selection, known_process, listed, of_records
from odf.app.queries.sql import Where, mask, select
from odf.core import values
from odf.core.clock import moment
from odf.core.view import View
from odf.engine import Engine, unknown
from odf.manual import PRIORITIES, Question, answering, documents
from odf.manual.request import fold
from odf.manual.rows import IS_REVIEW, TaskRules, barred_in, barred_text, question_at, read_task, teams_in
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
# Each is one range of the inbox's index. Joined by OR, they would read all the tasks before the page.
_BEHIND = (
    ("priority = ? AND coalesce(m.due, 1e18) = ? AND m.id > ?", "m.id"),
    ("priority = ? AND coalesce(m.due, 1e18) > ?", "coalesce(m.due, 1e18), m.id"),
    ("priority < ?", _ORDER),
)


class TaskFilters(Selection, total=False):
    """The keywords that choose open manual tasks, besides those of `Selection`. Names match in any letter case.

    - `teams` keeps the tasks of any of these teams and, unless `teamless` is false, those of no team.
    - `user` adds the tasks that are assigned to this person.
    - `answerable` leaves out those that `user` can't answer: another's, or one that `not_by` keeps from them.
    - `team` keeps only the tasks that name this team, and `assignee` only this person's.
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
    """What a manual task's form shows when it is opened now. Its dicts are by field name.

    - `values` are the record's own, with `None` for each decision that must start empty.
    - `defaults` are those that a field's `default_factory` makes.
    - `anew` has the fields that must be answered although they have a default.
    - `answered_by` says who answered each of the record's other tasks.
    - `barred` has each person whom `not_by` refuses, in lower case, with the task that they answered.

    With `checks_later`, the process may still refuse an answer that fits the form, and the task `is_being_checked`
    until it has decided. After a `refusal`, `asked_again` is the id of the new task, whose form has the
    `refused_answer`.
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


def list_tasks(
    engine: Engine, limit: int | None, offset: int, after: object, **filters: Unpack[TaskFilters]
) -> list[ManualTaskInfo]:
    where = _open_tasks(engine, **filters)
    if after is None:
        numbers = _numbers(engine, *where.ordered(_ORDER, limit, offset))
    else:
        numbers = _behind(engine, where, after, limit and limit + offset)[offset:]
    return tasks_where(engine, f"m.id {{in}} AND state || '' = 'open' ORDER BY {_ORDER}", numbers)


def _behind(engine: Engine, where: Where, after: object, limit: int | None) -> list[int]:
    sql, numbers = "SELECT priority, coalesce(due, 1e18), id FROM {manual} WHERE id = ?", list[int]()
    [place], (chosen, *parameters) = select(engine, sql, find(engine, after, "manual").number), where.clause()
    for condition, order in _BEHIND:
        part = Where().add(chosen, *parameters).add(condition, *place[: condition.count("?")])
        numbers += _numbers(engine, *part.ordered(order, limit and limit - len(numbers)))
    return numbers


def _numbers(engine: Engine, page: str, *parameters: Any) -> list[int]:
    return [row[0] for row in select(engine, f"SELECT id FROM {{manual}} m WHERE {page}", *parameters)]


def tasks_by_id(engine: Engine, ids: Sequence[str]) -> dict[str, ManualTaskInfo]:
    return {task.id: task for task in tasks_where(engine, "m.id {in}", numbers_in(engine, ids))}


def count_tasks(engine: Engine, **filters: Unpack[TaskFilters]) -> int:
    sql, *parameters = _open_tasks(engine, **filters).clause()
    return int(select(engine, f"SELECT count(*) FROM {{manual}} m WHERE {sql}", *parameters)[0][0])


def get_task(engine: Engine, id: object) -> ManualTaskInfo:
    return tasks_where(engine, "m.id = ?", find(engine, id, "manual").number)[0]


def list_teams(engine: Engine) -> list[str]:
    return sorted({fold(team): team for row in select(engine, _TEAM_LISTS) for team in teams_in(row[0])}.values())


def task_form(engine: Engine, id: object) -> TaskForm:
    asked = answering.look_at(engine, find(engine, id, "manual").number)
    task, question = asked.task, asked.question or Question()
    sql = "m.record_id = ? AND m.token_id = ? AND m.id > ? ORDER BY m.id"
    later = [] if task.state == "open" else tasks_where(engine, sql, task.record_id, task.token_id, task.id)
    again = later[0] if later and task.state == "refused" else None
    is_there = bool(select(engine, "SELECT 1 FROM {token} WHERE id = ? AND node = ?", task.token_id, task.step))
    return TaskForm(
        values=mask(engine, question.starting_values(asked.situation)), defaults=question.made_defaults(),
        anew=[slot.name for slot in question.anew(asked.situation.set_before)], barred=asked.barred,
        answered_by={name: who for name, who in asked.answered_by.items() if name != task.name or not task.answer},
        checks_later=question.checks_later, refusal=again.refusal if again else None,
        asked_again=again.id if again else None,
        is_being_checked=question.checks_later and task.state == "completed" and is_there and not later,
        refused_answer=next((one.answer for one in tasks_where(engine, "m.id = ?", task.terms.refused or 0)), None),
    )  # fmt: skip


def task_files(engine: Engine, id: object) -> list[AttachedFile]:
    number = find(engine, id, "manual").number
    with engine.database.read() as link:
        numbers = documents.files_of(link, read_task(link, number))
    found = {file.id: file for file in files_where(engine, "id {in}", numbers)}
    return [found[public] for public in map(engine.ids.public, numbers) if public in found]


def _open_tasks(
    engine: Engine, teams: list[str] | None = None, teamless: bool = True, user: str | None = None,
    answerable: bool = False, team: str | None = None, assignee: str | None = None, priority: str | None = None,
    overdue: bool = False, **selection: Any,
) -> Where:  # fmt: skip
    if priority is not None and priority not in PRIORITIES:
        raise unknown("priority", priority, list(PRIORITIES))
    where, person = Where("state = 'open'"), user and fold(user)
    where.add("priority = ?", priority and PRIORITIES.index(priority)).add("holder = ?", assignee and fold(assignee))
    where.add("due <= ?", engine.clock.time() if overdue else None)
    where.add("m.step = ?", selection.pop("step", None))
    where.add("m.process = ?", known_process(engine, selection.pop("process", None)))
    referred = f"m.record_id IN (SELECT r.id FROM {RECORDS} WHERE x.reference = ?)"
    of_records(engine, where.add(referred, selection.pop("reference", None)), "m.record_id", selection)
    where.add("teams {in}", _lists_with(engine, [team]) if team else None)
    if teams is not None:
        lists = _lists_with(engine, listed(teams)) + [""] * teamless
        where.add(*("(holder = ? OR teams {in})", person, lists) if person else ("teams {in}", lists))
    if person and answerable:
        where.add("(holder = '' OR holder = ?)", person)
        where.add("(barred = '' OR replace(barred, ?, '') = barred)", barred_text([person]))
    return where


def _lists_with(engine: Engine, teams: list[str]) -> list[str]:
    """The lists of teams that open tasks have, as they are stored, which hold any of these."""
    wanted = set(map(fold, teams))
    lists = [row[0] for row in select(engine, _TEAM_LISTS)] if wanted else []
    return [text for text in lists if not wanted.isdisjoint(map(fold, teams_in(text)))]


def tasks_where(engine: Engine, where: str, *parameters: Any) -> list[ManualTaskInfo]:
    form_at = cache(partial(_form_at, engine))
    return [_task(engine, row, form_at(*row[:4])) for row in select(engine, _TASKS + where, *parameters)]


def _form_at(engine: Engine, definition: str, step: str, stored: str | None, is_review: bool) -> dict[str, Any] | None:
    question = None if stored else question_at(engine, definition, step, None, is_review)
    form: dict[str, Any] | None = orjson.loads(stored or (question.schema if question else "null"))
    return form


def _task(engine: Engine, row: Row, form: dict[str, Any] | None) -> ManualTaskInfo:
    number, record, error, name, process, teams, priority, state, closed_by, created = row[4:14]
    due, closed, data, answer, reference, description, assignee, barred, text, in_doubt = row[14:]
    public, masked, terms = engine.ids.public, partial(mask, engine), TaskRules.of(text)
    return ManualTaskInfo(
        id=public(number), name=name, step=row[1], process=process, record=public(record), form=form, state=state,
        error=error and public(error), teams=teams_in(teams), priority=PRIORITIES[priority], assignee=assignee,
        created=moment(created), due=due and moment(due), closed_at=closed and moment(closed), closed_by=closed_by,
        overdue=state == "open" and due is not None and due <= engine.clock.time(), barred=barred_in(barred),
        data=masked(values.decode(data)), answer=answer and masked(values.decode(answer)), show=masked(terms.show),
        reference=masked(reference), description=masked(description), in_doubt=in_doubt, refusal=terms.reason,
    )  # fmt: skip


def steps_of_tasks(engine: Engine, numbers: list[int]) -> list[Row]:
    """The process and the name of each step that these tasks belong to."""
    return select(engine, "SELECT DISTINCT process, name FROM {manual} WHERE id {in} ORDER BY 1, 2", numbers)
