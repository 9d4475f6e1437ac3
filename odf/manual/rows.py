"""A manual task as it is stored."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import Self

import orjson

from odf.core import UsageError
from odf.engine import Engine
from odf.manual.question import Question, Reviewing
from odf.store import Link
from odf.store.database import Row

_MAX_BARRED = 400
IS_REVIEW = "EXISTS (SELECT 1 FROM {error} e WHERE e.id = m.error_id AND e.token_id = m.token_id)"
_TASKS = f"""
    SELECT m.id, token_id, record_id, r.txn_id, definition, m.process, step, name, state, closed_by, teams, assignee,
           barred, form, answer, terms, {IS_REVIEW}
    FROM {{manual}} m JOIN {{record}} r ON r.id = m.record_id WHERE """


@dataclass(frozen=True)
class TaskRules:
    """What a task was opened with, and no query reads.

    `row` is set if its record is one of several rows: the mark of their fan-out, and its own seed and record.
    `refused` is the task whose answer the process did not take, for the `reason`.
    """

    not_by: list[str] = field(default_factory=list)
    show: list[str] = field(default_factory=list)
    hand_over_to: list[str] = field(default_factory=list)
    row: tuple[int, str, int] | None = None
    refused: int | None = None
    reason: str | None = None

    @classmethod
    def of(cls, text: str | None) -> Self:
        return cls(**orjson.loads(text or "{}"))

    def text(self) -> str | None:
        given = {name: value for name, value in vars(self).items() if value}
        return orjson.dumps(given).decode() if given else None

    def likeness(self, *facts: object) -> str:
        """The same for tasks that four eyes and `anew` need not tell apart, so that they read one of thousands."""
        return blake2b(orjson.dumps([self.not_by, self.row, *facts]), digest_size=12).hexdigest()


@dataclass
class TaskRow:
    """A manual task as it is stored.

    `barred` are those whom four eyes keep from it. A review asks about its own token's error.
    """

    id: int
    token_id: int
    record_id: int
    txn_id: int
    definition: str
    process: str
    step: str
    name: str
    state: str
    closed_by: str | None
    teams: list[str]
    assignee: str | None
    barred: list[str]
    form: str | None
    answer: str | None
    terms: TaskRules
    is_review: bool

    def question(self, engine: Engine) -> Question | None:
        return question_at(engine, self.definition, self.step, self.form, self.is_review)

    def likeness_once_answered(self, by: str, fields: Iterable[str]) -> str:
        return self.terms.likeness("completed", self.step, self.name, self.is_review, by, sorted(fields))

    def require_open(self) -> None:
        if self.state != "open":
            state = "answered" if self.state == "refused" else self.state
            raise UsageError(f"this manual task was already {state}" + (f" by {self.closed_by}" * bool(self.closed_by)))


def question_at(engine: Engine, definition: str, step: str, form: str | None, is_review: bool) -> Question | None:
    """A manual task keeps the `form` that it was opened with."""
    node = engine.catalog.by_hash[definition].nodes[step]
    question: Question | None = node.parts.get(Reviewing if is_review else Question)
    return question.as_opened(form) if question else None


def read_tasks(link: Link, where: str, *parameters: object) -> list[TaskRow]:
    return [_task(row) for row in link.all(_TASKS + where, *parameters)]


def read_task(link: Link, number: int) -> TaskRow:
    for task in read_tasks(link, "m.id = ?", number):
        return task
    raise UsageError("this manual task was just purged")


def _task(row: Row) -> TaskRow:
    teams, assignee, barred, form, answer, terms, is_review = row[10:]
    own = (teams_in(teams), assignee, barred_in(barred), form, answer, TaskRules.of(terms), bool(is_review))
    return TaskRow(*row[:10], *own)  # type: ignore[call-arg]


def teams_in(text: str) -> list[str]:
    return text.split(",") if text else []


def barred_in(text: str) -> list[str]:
    return text.split("\n")[1:-1]


def barred_text(names: list[str]) -> str:
    """With a line break on each side of each name, so that a query can look for one. It must fit an index."""
    text = "\n".join(["", *sorted(set(names)), ""]) if names else ""
    return text[: text.rfind("\n", 0, _MAX_BARRED) + 1]
