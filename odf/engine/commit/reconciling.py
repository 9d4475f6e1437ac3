"""What follows from asking a task's `reconcile`, short of a result."""

from dataclasses import dataclass

from odf.core import Failure, TaskError
from odf.engine.attempt.attempt import Outcome
from odf.engine.commit.changes import Changes
from odf.engine.commit.rows import Token
from odf.engine.commit.settling import Mishaps, Reconciled, go_on
from odf.engine.family import doubts
from odf.engine.family.effects import Doubt
from odf.engine.family.stopping import Stopped

MAX_NOT_DONE = 3
"""Attempts that ended in doubt and did not happen, after which the step fails."""


class Reconcile(Reconciled):
    """The step has failed and is in doubt, so `reconcile` is asked before anything else sees the failure."""

    def apply(self, changes: Changes, token: Token, outcome: Outcome) -> None:
        doubts.reconcile_next(changes, token, token.data[Doubt], outcome.failure)


@dataclass(slots=True)
class CannotTell(Reconciled):
    why: str

    def apply(self, changes: Changes, token: Token, outcome: Outcome) -> None:
        changes.log("effect.unsettled", token, message=f"reconcile could not tell: {self.why}")
        _go_on_in_doubt(changes, token)


class DidNotHappen(Reconciled):
    """A request may still be on its way, so this only counts some time after the attempt."""

    def apply(self, changes: Changes, token: Token, outcome: Outcome) -> None:
        doubt = token.data[Doubt]
        doubt.since = min(doubt.since, changes.now)
        due = doubt.since + (changes.node(token).reconcile_after or 0)
        if changes.query("SELECT 1 FROM {abandoned} WHERE token_id = ?", token.id):
            _go_on_in_doubt(changes, token)
        elif changes.now >= due:
            self._settle(changes, token, doubt)
        elif doubt.failure:
            changes.delay(token, due, "reconcile")
        else:
            _go_on_in_doubt(changes, token)

    def _settle(self, changes: Changes, token: Token, doubt: Doubt) -> None:
        changes.log("effect.reconciled", token, happened=False)
        doubts.dispel(changes, token)
        mishaps, failure = token.data.need(Mishaps), doubt.failure
        mishaps.not_done += 1
        if failure and failure.outcome_unknown and mishaps.not_done >= MAX_NOT_DONE:
            failure = Failure.of(TaskError("NOT_DONE", f"{mishaps.not_done} attempts got no answer, and none happened"))
        if failure and not failure.outcome_unknown and Stopped not in token.data:
            changes.fail(token, failure, counts=False)
        else:
            go_on(changes, token)


def _go_on_in_doubt(changes: Changes, token: Token) -> None:
    doubt = token.data[Doubt]
    failure, doubt.failure, doubt.reconciling = doubt.failure, None, False
    if not failure:
        changes.ready(token)
    elif Stopped in token.data:
        doubt.quiet = False
        doubts.ask(changes, token, failure)
    else:
        changes.fail(token, failure, counts=False)
