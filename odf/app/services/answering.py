"""What people do with manual tasks. Each action is kept in the history with who did it."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from odf.app.queries import targets
from odf.app.queries.inbox import steps_of_tasks
from odf.app.queries.lookup import find, find_each
from odf.app.queries.selection import listed
from odf.app.services.actors import operator
from odf.core import UsageError
from odf.core.view import View
from odf.engine import Changes, Engine
from odf.manual import answering, assigning
from odf.manual.request import check_person, check_teams

_CHUNK = 100


class Answered(View):
    """The result of `Odf.complete_all`: how many tasks took the answer, and by id why the others `refused` it."""

    count: int
    refused: dict[str, str]


def complete(engine: Engine, id: object, answer: Mapping[str, Any] | None, dry_run: bool, by: str | None) -> None:
    checked = _checked(answering.look_at(engine, _number(engine, id)), answer, by)
    commit = engine.rehearse if dry_run else engine.commit
    commit(lambda changes: checked.give(changes, *checked.admit(changes)), operator(by))


def complete_all(
    engine: Engine, ids: Iterable[object], answer: Mapping[str, Any] | None, dry_run: bool, by: str | None
) -> Answered:
    numbers = sorted({found.number for found in find_each(engine, [ids] if isinstance(ids, str) else ids, "manual")})
    if len(steps := steps_of_tasks(engine, numbers)) > 1:
        names = ", ".join(f"'{name}' in {process}" for process, name in steps[:5])
        raise UsageError(f"one answer is for the tasks of one step, and these are of several: {names}")
    refused: dict[int, str] = {}
    for start in range(0, len(numbers), _CHUNK):
        checked, asked = [], answering.look_at_each(engine, chunk := numbers[start : start + _CHUNK])
        for number in chunk:
            try:
                checked.append(_checked(asked.get(number) or answering.look_at(engine, number), answer, by))
            except UsageError as error:
                refused[number] = str(error)
        refused |= _give_all(engine, checked, dry_run, operator(by))
    reasons = {engine.ids.public(number): why for number, why in refused.items()}
    return Answered(count=len(numbers) - len(refused), refused=reasons)


def assign(engine: Engine, id: object, teams: Sequence[str] | None, user: str | None, by: str | None) -> None:
    if teams is None and user is None:
        raise UsageError("say who gets the task: teams, a user, or both")
    check_teams(names := listed(teams or ()))
    if user is not None:
        check_person(user, "user")
    work = partial(assigning.assign, _number(engine, id), None if teams is None else names, user)
    engine.commit(work, operator(by))


def claim(engine: Engine, id: object, by: str | None) -> None:
    engine.commit(partial(assigning.claim, _number(engine, id)), operator(by))


def release(engine: Engine, id: object, by: str | None) -> None:
    engine.commit(partial(assigning.release, _number(engine, id)), operator(by))


def _number(engine: Engine, id: object) -> int:
    return find(engine, id, "manual").number


def _checked(asked: answering.Asked, answer: Mapping[str, Any] | None, by: str | None) -> answering.CheckedAnswer:
    return answering.check(asked, answer or {}, operator(by), is_personal=bool(by))


def _give_all(engine: Engine, answers: list[answering.CheckedAnswer], dry_run: bool, by: str) -> dict[int, str]:
    """In one commit. If a step refuses its answer when that is half taken, each goes in a commit of its own."""
    try:
        return (engine.rehearse if dry_run else engine.commit)(partial(_give_each, answers), by)
    except UsageError as error:
        if len(answers) == 1:
            return {answers[0].task.id: str(error)}
    return {number: why for one in answers for number, why in _give_all(engine, [one], dry_run, by).items()}


def _give_each(answers: list[answering.CheckedAnswer], changes: Changes) -> dict[int, str]:
    targets.tokens_by_id(changes, [answer.task.token_id for answer in answers])  # locks families in one order
    return answering.give_each(answers, changes)
