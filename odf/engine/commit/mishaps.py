"""Steps whose outcome did not reach its commit: the worker died, the commit was refused, or the result came late."""

from dataclasses import replace

from odf.core import Failure, InDoubt, WorkerLost
from odf.engine.attempt.attempt import Outcome
from odf.engine.commit.changes import Changes
from odf.engine.commit.rows import Routed, Token, data_of
from odf.engine.commit.settling import Mishaps, settle
from odf.engine.commit.state import Lifetime
from odf.engine.definition.graph import Missing
from odf.engine.family import doubts, effects, errors, keeping, lifecycle, stopping
from odf.engine.family.effects import UNDO, Claim, Doubt
from odf.engine.family.stopping import Stopped
from odf.engine.seams import Course, Result, StaleWrite

MAX_CONFLICTS = 100
MAX_DEATHS = 3


def settle_late(changes: Changes, held: Token, version: int, outcome: Outcome) -> None:
    """The claim on this step is gone. Its result still settles the doubt that this left, if nothing else has."""
    move = outcome.move
    if outcome.output and changes.query("SELECT 1 FROM {record} WHERE id = ?", held.record_id):
        outcome.output.apply(changes, held)
    if outcome.failure or not outcome.ran or not outcome.given or move.course is not Course.ONWARD:
        return
    token = changes.token(held.id)
    doubt = token.data.get(Doubt) if token else None
    if token and doubt and doubt.claim == version and not token.owner and not token.pending:
        changes.release(token, "skipped")
        lifecycle.await_again(changes, token.record.txn)
        token.data, token.node, doubt.reconciling = token.data.without(Lifetime.FAILURE), doubt.node, False
        token.data.put(Claim(doubt.repeatable, doubt.undoes, None))
        settle(changes, token, replace(outcome, output=None))
    elif not doubt and isinstance(move, Result) and _was_denied(changes, held):
        stopping.alert_standing(changes, held)


def _was_denied(changes: Changes, token: Token) -> bool:
    """Whether the last word on the step was that it did not happen."""
    sql = """
        SELECT detail FROM {history} WHERE record_id = ? AND step = ?
        AND kind IN ('operator.settle', 'effect.reconciled') ORDER BY id DESC LIMIT 1"""
    return any(not data_of(row[0])["happened"] for row in changes.query(sql, token.record_id, token.node))


def give_back(changes: Changes, token: Token) -> None:
    """The token was claimed, and its step never started."""
    token.data.pop(Claim)
    changes.ready(token)
    if Stopped in token.data and token.node != UNDO:
        stopping.review_soon(changes, token)


def reject(changes: Changes, token: Token, outcome: Outcome, error: Exception) -> None:
    """The outcome could not be committed. Run the step again if it read stale data; else it takes the chain."""
    failure, mishaps, claim = Failure.of(error, changes.engine.mask), token.data.need(Mishaps), token.data.get(Claim)
    mishaps.conflicts += 1
    if outcome.output:
        outcome.output.apply(changes, token)
    is_stale = isinstance(error, StaleWrite) and mishaps.conflicts < MAX_CONFLICTS
    if is_stale:
        changes.log("step.conflict", token, message=failure.message)
    acts_outside = token.node == UNDO or not changes.acting(token).read_only
    if outcome.doubt:
        doubts.note(changes, token, outcome.doubt, outcome.given)
    elif claim and acts_outside and not outcome.failure and outcome.move.course is Course.ONWARD:
        what = "its writes were refused" if is_stale else "it could not be saved"
        failure = failure if claim.repeatable else Failure.of(InDoubt(f"{what}: {failure.message}"))
        fresh = doubts.doubt_of(token, changes.acting(token), failure, changes.now, quiet=is_stale)
        doubts.note(changes, token, fresh, outcome.given)
    elif not outcome.failure and (outcome.move.passes or outcome.move.is_part):
        keeping.keep_unsaved(changes, token)
    doubt = token.data.get(Doubt)
    token.owner, was_routed = None, token.data.pop(Routed) or (doubt and doubt.reconciling)
    if is_stale and (not doubt or doubt.repeatable) and not outcome.failure:
        give_back(changes, token)
    elif was_routed or (Stopped in token.data and not doubt):
        _give_up(changes, token, failure, "the result of handling its error could not be saved")
    else:
        token.data.pop(Claim)
        changes.fail(token, failure)


def reclaim(changes: Changes, token: Token, blamed: bool) -> None:
    """The token's worker died."""
    changes.log("step.lost", token, attempt=token.attempt + 1, message="the worker died before this step was saved")
    token.attempt, token.owner, mishaps = token.attempt + 1, None, token.data.need(Mishaps)
    mishaps.lost += 1
    mishaps.deaths += blamed
    doubt, node, is_aside = token.data.get(Doubt), changes.acting(token), not effects.is_to_act(token)
    acts = node.may_have_acted if isinstance(node, Missing) else not node.read_only  # the dead one may have had it
    if not is_aside and (Claim in token.data or acts):
        fresh = doubts.doubt_of(token, node, Failure.of(WorkerLost("the worker died")), changes.now, quiet=True)
        fresh.cause = fresh.cause if fresh.repeatable else Failure.of(InDoubt("the worker died during this step"))
        doubts.note(changes, token, fresh)
        doubt = token.data.get(Doubt)
    token.data.pop(Claim)
    lost = Failure.of(WorkerLost(f"the worker died {mishaps.deaths} times while it ran this step"))
    if is_aside and mishaps.deaths >= 2 * MAX_DEATHS:
        _give_up(changes, token, lost, "handling its error kills the worker too")
    elif is_aside:
        give_back(changes, token)
    elif mishaps.deaths >= MAX_DEATHS and (not doubt or doubt.repeatable):
        if doubt and doubt.quiet:
            doubt.cause = lost
        changes.fail(token, lost, "logic", counts=False)
    elif Stopped in token.data and token.node != UNDO:
        give_back(changes, token)
    elif doubt and doubts.can_reconcile(changes, token, doubt):
        doubts.reconcile_next(changes, token, doubt, None if doubt.repeatable else doubt.cause)
    elif doubt and not doubt.repeatable:
        changes.fail(token, doubt.cause, counts=False)
    else:
        changes.ready(token)


def _give_up(changes: Changes, token: Token, failure: Failure, why: str) -> None:
    token.data.pop(Routed)
    if doubt := token.data.get(Doubt):
        doubt.reconciling = False
    errors.open_error(changes, token, failure, stops=True)
    errors.halt(changes, token, "stopped", f"step '{token.node}' failed, and {why}: {failure.message}")
