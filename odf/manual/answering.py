"""Taking an answer. The form, which is a user's code, checks it first. All that can change is checked in the commit."""

from collections.abc import Mapping
from dataclasses import dataclass
from shlex import quote
from typing import Any

from odf.core import TaskVariable, UsageError, bulky, values
from odf.engine import Changes, Doubt, Engine, Refused, Token, kin
from odf.manual import inbox
from odf.manual.four_eyes import Family, Relatives, answered_by
from odf.manual.question import Question, Reply, Situation
from odf.manual.request import fold
from odf.manual.rows import TaskRow, read_task

_DATA = "SELECT data, variables FROM {manual} m JOIN {record} r ON r.id = m.record_id WHERE m.id = ?"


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

    def admit(self, changes: Changes, in_bulk: bool = False) -> tuple[Token, Relatives]:
        """Raises a `UsageError`, and changes nothing."""
        token, link, by = changes.token(self.task.token_id), changes.link, changes.by or ""
        changes.flush()
        task = read_task(link, self.task.id)
        task.require_open()
        assert token
        if in_bulk and Doubt in token.data:
            raise Refused("it asks whether a step happened, so it is answered by itself")
        family = Family.of(link, task.txn_id)
        if len(family.txns) > 1:  # independent children don't share their parent's lock
            link.lock_name(f"answers:{family.top}")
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
        for other in relatives.to_bar(changes.link):
            inbox.bar(changes, other, [fold(by)])
        self.question.answered(changes, token, self.reply, task.id)


def check(engine: Engine, number: int, answer: Mapping[str, Any], by: str, is_personal: bool) -> CheckedAnswer:
    if not isinstance(answer, Mapping):
        raise UsageError(f"an answer is a dict, not a {type(answer).__name__}")
    asked = look_at(engine, number)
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
