"""Taking an answer. The form, which is a user's code, checks it first. All that can change is checked in the commit."""

from collections.abc import Mapping
from dataclasses import dataclass
from operator import attrgetter
from shlex import quote
from typing import Any

from odf.core import TaskVariable, UsageError, bulky, values
from odf.engine import Changes, Doubt, Engine, Refused, Token, kin
from odf.manual import inbox
from odf.manual.four_eyes import Family, Relatives, answered_by
from odf.manual.question import Question, Reply, Situation
from odf.manual.request import fold
from odf.manual.rows import TaskRow, read_task, read_tasks

_DATA = "SELECT data, variables FROM {manual} m JOIN {record} r ON r.id = m.record_id WHERE m.id = ?"
_DATA_OF_EACH = "SELECT id, data FROM {manual} WHERE id {in}"
_VARIABLES = "SELECT id, variables FROM {record} WHERE id {in}"


@dataclass(frozen=True)
class Asked:
    """A task as things stand. `barred` has who may not answer it, and the task that they did."""

    task: TaskRow
    question: Question | None
    situation: Situation
    barred: dict[str, str]
    answered_by: dict[str, str]


def look_at(engine: Engine, number: int) -> Asked:
    with engine.database.read() as link:
        task = read_task(link, number)
        relatives, [(data, variables)] = Relatives.of(engine, link, task), link.all(_DATA, number)
    return _asked(relatives, data, variables)


def look_at_each(engine: Engine, numbers: list[int]) -> dict[int, Asked]:
    """Those that can be read together. The others are left to `look_at`."""
    with engine.database.read() as link:
        tasks = read_tasks(link, "m.id {in}", numbers)
        found = Relatives.of_each(engine, link, tasks, Family.of_each(link, [task.txn_id for task in tasks]))
        data = dict[int, str](link.all(_DATA_OF_EACH, list(found)))
        variables = dict[int, str](link.all(_VARIABLES, [one.task.record_id for one in found.values()]))
    return {
        number: _asked(one, data[number], variables[one.task.record_id])
        for number, one in found.items()
        if number in data and one.task.record_id in variables
    }


def _asked(relatives: Relatives, data: str, variables: str) -> Asked:
    task, engine = relatives.task, relatives.engine
    held = {} if task.is_review else values.decode(data)  # a review's fields are no variables
    situation = Situation(held, relatives.fields_set(), engine.mask)
    return Asked(task, task.question(engine), situation, relatives.barred(variables), answered_by(variables))


def require_unbarred(barred: Mapping[str, str], person: str) -> None:
    if fold(person) in barred:
        raise Refused(f"{person} answered '{barred[fold(person)]}', so someone else must answer this")


def require_free(task: TaskRow, person: str) -> None:
    if task.assignee and fold(task.assignee) != fold(person):
        raise Refused(f"this manual task is assigned to {task.assignee}")


@dataclass(frozen=True)
class CheckedAnswer:
    """One that its form has passed. It `is_personal` if it names who gave it, and is otherwise a program's."""

    task: TaskRow
    question: Question
    reply: Reply
    is_personal: bool

    def admit(
        self, changes: Changes, in_bulk: bool = False, relatives: Relatives | None = None
    ) -> tuple[Token, Relatives]:
        """Raises a `UsageError`, and changes nothing. `relatives` may have been read under this commit's locks."""
        token, link, by = changes.token(self.task.token_id), changes.link, changes.by or ""
        if not relatives:
            changes.flush()
        task = relatives.task if relatives else read_task(link, self.task.id)
        task.require_open()
        assert token
        if in_bulk and Doubt in token.data:
            raise Refused("it asks whether a step happened, so it is answered by itself")
        if not relatives:
            (family := Family.of(link, task.txn_id)).lock(link)
            relatives = Relatives.of(changes.engine, link, task, family)
        require_unbarred(relatives.barred(token.record.variables), by)
        if self.is_personal:
            require_free(task, by)
        self.question.require_anew(self.reply, relatives.fields_set())
        return token, relatives

    def give(self, changes: Changes, token: Token, relatives: Relatives) -> None:
        task, by, stored = relatives.task, changes.by or "", self.reply.stored
        inbox.close(changes, token, "completed", values.dump(stored), task.likeness_once_answered(by, stored))
        changes.log("operator.complete", token, task=changes.engine.ids.public(task.id), answer=stored)
        if not task.is_review:
            note_answerer(changes, token, by if self.is_personal else None)
        for other in relatives.to_bar(changes):
            inbox.bar(changes, other, [fold(by)])
        self.question.answered(changes, token, self.reply, task.id)


def give_each(answers: list[CheckedAnswer], changes: Changes) -> dict[int, str]:
    """Why any were refused. What was read beforehand serves a task until another of its business has been answered."""
    link, refused, given, reached = changes.link, dict[int, str](), set[int](), set[int]()
    families = Family.of_each(link, [answer.task.txn_id for answer in answers])
    for family in sorted(families.values(), key=attrgetter("top")):
        family.lock(link)
    tasks = read_tasks(link, "m.id {in}", [answer.task.id for answer in answers])
    known = Relatives.of_each(changes.engine, link, tasks, families)
    for answer in answers:
        relatives = known.get(answer.task.id)
        holds = relatives and answer.task.txn_id not in reached and given.isdisjoint(relatives.family.txns)
        try:
            token, relatives = answer.admit(changes, in_bulk=True, relatives=relatives if holds else None)
        except UsageError as error:
            refused[answer.task.id] = str(error)
        else:
            answer.give(changes, token, relatives)
            given.add(answer.task.txn_id)
            reached.update(relatives.family.txns)
    return refused


def check(asked: Asked, answer: Mapping[str, Any], by: str, is_personal: bool) -> CheckedAnswer:
    if not isinstance(answer, Mapping):
        raise UsageError(f"an answer is a dict, not a {type(answer).__name__}")
    task = asked.task
    task.require_open()
    require_unbarred(asked.barred, by)
    if not asked.question:
        mapping = f"`odf migrate PROCESS --map {quote(f'{task.step}=NEW')}`"
        raise UsageError(f"the step '{task.step}' is not in this code, so no answer can be checked; try {mapping}")
    return CheckedAnswer(task, asked.question, asked.question.check(answer, asked.situation), is_personal)


def note_answerer(changes: Changes, token: Token, by: str | None) -> None:
    """In the token's record, and in those that have called it. `None` takes the note back."""
    name = changes.node(token).name
    for record in {one.record_id: one.record for one in (token, *kin.ancestors(changes, token))}.values():
        before = answered_by(record.variables)
        if before.get(name) != (by or None):
            noted = {step: who for step, who in (before | {name: by}).items() if who}
            record.variables = bulky.merge(record.variables, values.pack({TaskVariable.ANSWERED_BY: noted}))
            changes.save(record)
