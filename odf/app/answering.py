"""What people do with manual tasks. Each action is kept in the history with who did it."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from odf.app.facet import Facet, listed, operator
from odf.app.lookup import find
from odf.core import UsageError
from odf.core.view import View
from odf.engine import Changes
from odf.manual import answering, assigning
from odf.manual.request import check_person, check_teams

_CHUNK = 100
_STEPS = "SELECT DISTINCT process, name FROM {manual} WHERE id {in} ORDER BY 1, 2"


class Answered(View):
    """What came of one answer to many tasks. `refused` has the reason for each that did not take it, by id."""

    count: int
    refused: dict[str, str]


class Answering(Facet):
    """`by` names the person. Without it the program acts, under the name of the user who runs it.

    No assignee holds a program's answer back, and `_sys_answered_by` has no entry for it. Four eyes hold for all.
    """

    def complete(
        self, id: object, answer: Mapping[str, Any] | None = None, *, dry_run: bool = False, by: str | None = None
    ) -> None:
        """Answer a manual task. A `dry_run` raises what that would, and changes nothing."""
        checked = self._checked(self._number(id), answer, by)
        commit = self._engine.rehearse if dry_run else self._engine.commit
        commit(lambda changes: checked.give(changes, *checked.admit(changes)), operator(by))

    def complete_all(
        self, ids: Iterable[object], answer: Mapping[str, Any] | None = None, *, dry_run: bool = False,
        by: str | None = None,
    ) -> Answered:  # fmt: skip
        """Give one answer to many tasks of one step. Each is checked by itself, and keeps the values left out."""
        numbers = sorted({self._number(id) for id in ([ids] if isinstance(ids, str) else ids)})
        if len(steps := self._all(_STEPS, numbers)) > 1:
            names = ", ".join(f"'{name}' in {process}" for process, name in steps[:5])
            raise UsageError(f"one answer is for the tasks of one step, and these are of several: {names}")
        refused: dict[int, str] = {}
        for start in range(0, len(numbers), _CHUNK):
            checked = []
            for number in numbers[start : start + _CHUNK]:
                try:
                    checked.append(self._checked(number, answer, by))
                except UsageError as error:
                    refused[number] = str(error)
            refused |= self._give_all(checked, dry_run, operator(by))
        reasons = {self._engine.ids.public(number): why for number, why in refused.items()}
        return Answered(count=len(numbers) - len(refused), refused=reasons)

    def assign(
        self, id: object, *, teams: Sequence[str] | None = None, user: str | None = None, by: str | None = None
    ) -> None:
        """Hand a manual task on to other `teams`, to one `user`, or to both. Without a user it is nobody's own."""
        if teams is None and user is None:
            raise UsageError("say who gets the task: teams, a user, or both")
        check_teams(names := listed(teams or ()))
        if user is not None:
            check_person(user, "user")
        work = partial(assigning.assign, self._number(id), None if teams is None else names, user)
        self._engine.commit(work, operator(by))

    def claim(self, id: object, *, by: str | None = None) -> None:
        """Make a manual task one's own, so that nobody else works on it."""
        self._engine.commit(partial(assigning.claim, self._number(id)), operator(by))

    def release(self, id: object, *, by: str | None = None) -> None:
        """Give one's own manual task back to its teams."""
        self._engine.commit(partial(assigning.release, self._number(id)), operator(by))

    def _number(self, id: object) -> int:
        return find(self._engine, id, "manual").number

    def _checked(self, number: int, answer: Mapping[str, Any] | None, by: str | None) -> answering.Answer:
        return answering.check(self._engine, number, answer or {}, operator(by), is_personal=bool(by))

    def _give_all(self, answers: list[answering.Answer], dry_run: bool, by: str) -> dict[int, str]:
        """In one commit. If a step refuses its answer when that is half taken, each goes in a commit of its own."""
        try:
            return (self._engine.rehearse if dry_run else self._engine.commit)(partial(_give_each, answers), by)
        except UsageError as error:
            if len(answers) == 1:
                return {answers[0].task.id: str(error)}
        return {number: why for one in answers for number, why in self._give_all([one], dry_run, by).items()}


def _give_each(answers: list[answering.Answer], changes: Changes) -> dict[int, str]:
    refused = {}
    changes.tokens("t.id {in}", [answer.task.token_id for answer in answers])  # locks their families in one order
    for answer in answers:
        try:
            admitted = answer.admit(changes, in_bulk=True)
        except UsageError as error:
            refused[answer.task.id] = str(error)
        else:
            answer.give(changes, *admitted)
    return refused
