"""Puts an attempt's outcome into a commit."""

from odf.core import Failure, InDoubt, WorkerLost
from odf.engine import errors
from odf.engine.attempt import Outcome
from odf.engine.changes import Changes
from odf.engine.rows import Token, data_text
from odf.engine.seams import StaleWrite

MAX_CONFLICTS = 100
MAX_DEATHS = 3


def settle(changes: Changes, token: Token, outcome: Outcome) -> None:
    move, failure, data = outcome.move, outcome.failure, token.data
    routed = data.pop("failure", None) if data else None
    if data and outcome.ran:
        data.pop("lost", None)
    kind, detail, number = move.event, None, token.attempt + 1
    if failure:
        counts = routed["counts"] if routed else True
        token.attempt += counts and move.uses_attempt
        kind = "step.failed" if counts else None
        detail = data_text({"type": failure.type.value, "code": failure.code, "message": failure.message[:1000]})
    if kind:
        line = (changes.now, kind, token.process, token.node, token.record_id, number, outcome.seconds, None, detail)
        changes.history.append((*line, 1 if failure else 0))
    for gate in changes.node(token).gates:
        gate.settled(changes, token, outcome)
    for write in outcome.writes:
        write.apply(changes, token)
    move.apply(changes, token, outcome)


def reject(changes: Changes, token: Token, error: Exception) -> None:
    """The outcome could not be committed. Run the step again if it read stale data; else it takes the chain."""
    node, failure = changes.node(token), Failure.of(error, changes.engine.mask)
    conflicts = token.data["conflicts"] = token.data.get("conflicts", 0) + 1
    if isinstance(error, StaleWrite) and conflicts < MAX_CONFLICTS:
        changes.log("step.conflict", token, message=failure.message)
        if node.repeatable:
            changes.ready(token)
        else:
            changes.fail(token, Failure.of(InDoubt(f"its writes were refused: {failure.message}")))
    elif token.data.pop("failure", None):
        _give_up(changes, token, failure, "the result of handling its error could not be saved")
    else:
        changes.fail(
            token, failure if node.repeatable else Failure.of(InDoubt(f"it could not be saved: {failure.message}"))
        )


def reclaim(changes: Changes, token: Token, alone: bool) -> None:
    """The token's worker died. Only a token that ran `alone` is blamed."""
    changes.log("step.lost", token, attempt=token.attempt + 1, message="the worker died before this step was saved")
    token.attempt += 1
    token.data["lost"] = token.data.get("lost", 0) + 1
    deaths = token.data["deaths"] = token.data.get("deaths", 0) + alone
    lost = Failure.of(WorkerLost(f"the worker died {deaths} times while it ran only this step"))
    if deaths >= 2 * MAX_DEATHS and token.data.pop("failure", None):
        _give_up(changes, token, lost, "handling its error kills the worker too")
    elif "failure" in token.data:
        changes.ready(token)
    elif not changes.node(token).repeatable:
        changes.fail(token, Failure.of(InDoubt("the worker died during this step")), counts=False)
    elif deaths >= MAX_DEATHS:
        changes.fail(token, lost, "logic", counts=False)
    else:
        changes.ready(token)


def _give_up(changes: Changes, token: Token, failure: Failure, why: str) -> None:
    errors.open_error(changes, token, failure, stops=True)
    errors.halt(changes, token, "stopped", f"step '{token.node}' failed, and {why}: {failure.message}")
