"""Runs an attempt, and sends what it raises down the chain: runner, task, recovery, the configured module."""

import re
from dataclasses import dataclass, replace
from traceback import walk_tb

from odf.core import (
    BotTask,
    ErrorHandlingLogic,
    ErrorType,
    Failure,
    InDoubt,
    RetryRequiredException,
    TaskError,
    TaskOutput,
)
from odf.core.errors import OutcomeUnknown
from odf.core.failure import MAX_MESSAGE, MAX_TRACE, RecordedBusinessError, revive, text_of
from odf.core.tasks import ProcessStopped, StandIn
from odf.engine.attempt.attempt import CURRENT, Attempt, Outcome
from odf.engine.attempt.calls import Calls
from odf.engine.attempt.forks import Forks, end_child
from odf.engine.commit.changes import Changes
from odf.engine.commit.moves import Postpone
from odf.engine.commit.reconciling import CannotTell, DidNotHappen, Reconcile
from odf.engine.commit.rows import Routed, Token
from odf.engine.family import doubts, keeping, lifecycle
from odf.engine.family.effects import UNDO, Claim, Doubt, Effect
from odf.engine.family.errors import Stop
from odf.engine.seams import Write
from odf.store import Contention, Outage


def run_attempt(attempt: Attempt) -> Outcome:
    """Run the node's work, send a failure down the chain, and return the outcome. It never raises."""
    reset = CURRENT.set(attempt)
    try:
        outcome = _take_up(attempt) if attempt.token.data else _run(attempt)
    finally:
        for part in attempt.parts.values():
            part.close()
        CURRENT.reset(reset)
    if attempt.transcript:
        outcome.output = attempt.transcript.close(attempt.token.attempt + 1)
    return outcome


def _take_up(attempt: Attempt) -> Outcome:
    """For a token that has state, which may call for something else than the step's work."""
    data = attempt.token.data
    if routed := data.get(Routed):
        return _handle(attempt, revive(routed.failure), routed.stage, ran=False)
    if Doubt in data and data[Doubt].reconciling:
        return _reconcile(attempt)
    if Effect in data and data[Effect].stands:
        return _stored(attempt)
    outcome = _run(attempt)
    outcome.given = attempt.variables
    return outcome


def _run(attempt: Attempt) -> Outcome:
    if attempt.refusal:
        return _handle(attempt, attempt.refusal, "task")
    depth, returned = Forks.depth, False
    try:
        output = attempt.node.execute(attempt)
        if output is not None and type(output) is not dict:
            output = attempt.resolve(output)
        if Forks.depth != depth:
            end_child()
        returned = True
        return _outcome(attempt, output)
    except RetryRequiredException as again:
        return _postpone(attempt, again.delay)
    except (Outage, Contention) as outage:
        if not attempt.acting.repeatable:
            return _handle(attempt, InDoubt(str(outage)), "task")
        attempt.slot.pause(attempt.engine, 0.2)
        return _postpone(attempt, 0)
    except BaseException as error:
        if Forks.depth != depth:
            end_child(error)
        acted = (returned and Claim in attempt.token.data) or _broke_after_a_call(attempt, error)
        outcome = _handle(attempt, error, "task", built=True, acted=acted)
        outcome.returned = returned
        return outcome


def _broke_after_a_call(attempt: Attempt, error: BaseException) -> bool:
    return Calls in attempt.parts and attempt.part(Calls).acted and not _is_verdict(error)


def _is_verdict(error: BaseException) -> bool:
    """Whether it is the author's word on what a call did, such as that a payment was declined.

    That is a `TaskError` from their own code, a script's BPMN error, or a fallback's `should_run`. Any other that
    odf raises, as for a missing secret, says nothing about the call.
    """
    if not isinstance(error, TaskError):
        return False
    *_, (frame, _) = walk_tb(error.__traceback__)
    is_ours = re.match(r"odf($|[._])", frame.f_globals.get("__name__", ""))
    return not is_ours or isinstance(error, RecordedBusinessError) or error.code == "NOT_APPLICABLE"


def _reconcile(attempt: Attempt) -> Outcome:
    try:
        if attempt.refusal:
            raise attempt.refusal
        with attempt.engine.database.read() as link:
            attempt.variables = keeping.read_input(link, attempt.token) or attempt.variables
        if (output := attempt.resolve(attempt.node.reconcile(attempt))) is None:
            return Outcome(DidNotHappen(), [])
        return _outcome(attempt, output)
    except BaseException as error:
        failure = Failure.of(error, attempt.engine.mask)
        attempt.engine.log.warning("reconcile failed with {}: {}", failure.code, failure.message[:300])
        attempt.slot.drop_resources(attempt.engine)
        return Outcome(CannotTell(f"{failure.code}: {failure.message[:500]}"), [])


def _stored(attempt: Attempt) -> Outcome:
    try:
        with attempt.engine.database.read() as link:
            stored = keeping.read_stored(link, attempt.token)
    except (Outage, Contention):
        return _postpone(attempt, 1)
    assert stored
    return Outcome(stored.result, [_SetStatus(stored.status)] if stored.status else [], ran=False)


@dataclass(slots=True)
class _SetStatus(Write):
    status: str

    def apply(self, changes: Changes, token: Token) -> None:
        lifecycle.enter_status(changes, token.record.txn, self.status, token)


def _outcome(attempt: Attempt, output: object) -> Outcome:
    move = attempt.move_for(output)
    outcome = Outcome(move, attempt.collect() if attempt.parts else attempt.writes)
    if attempt.engine.checks and not isinstance(move, Stop | Postpone):
        for check in attempt.engine.checks:
            check(attempt, outcome)
    return outcome


def _postpone(attempt: Attempt, delay: float) -> Outcome:
    attempt.drop_writes()
    return _outcome(attempt, Postpone(delay))


class _Logic(ErrorHandlingLogic):
    """What a task delegates to. It decides, and runs nothing."""

    def __init__(self, attempt: Attempt, error: BaseException, recovers: bool) -> None:
        self._attempt, self._error, self._recovers = attempt, error, recovers
        self.failure = Failure.of(error, attempt.engine.mask)
        self.decision: TaskOutput = None
        self.asked = False

    def handle_exception(self, error: BaseException, task: BotTask) -> TaskOutput:
        self.asked = True
        self.decision = self._decide(error, task)
        return self.decision

    def _decide(self, error: BaseException, task: BotTask) -> TaskOutput:
        attempt = self._attempt
        if error is not self._error:
            earlier, self._error = self._error, _in_doubt(attempt, error)
            error.__context__, error = error.__context__ or earlier, self._error
            self.failure = Failure.of(error, attempt.engine.mask)
        for recover in attempt.node.recoveries if self._recovers else ():
            if (decision := recover(attempt, self.failure)) is None:
                continue
            try:
                for check in attempt.engine.checks:
                    check(attempt, Outcome(attempt.move_for(decision), []))
                return decision
            except TaskError as refused:  # as a task's own output would be, and not as a handler that broke
                self._error = error = refused
                self.failure, attempt.waives = Failure.of(refused, attempt.engine.mask), False
                break
        module: ErrorHandlingLogic = attempt.engine.container.get(ErrorHandlingLogic)  # type: ignore[type-abstract]
        return module.handle_exception(error, task)


def _in_doubt(attempt: Attempt, error: BaseException, acted: bool = False) -> BaseException:
    """Note it if the error leaves the effect in doubt, as it does if the step has `acted` and has no result to save."""
    node, engine, unknown = attempt.acting, attempt.engine, _unknown_in(error, set())
    if (node.read_only and attempt.token.node != UNDO) or not (acted or unknown):
        return error
    cause = unknown or error
    if not node.repeatable and not isinstance(error, InDoubt):
        cause = InDoubt(unknown.reason if unknown else text_of(error, MAX_MESSAGE))
        cause.__cause__, error = error, cause
    if not ((effect := attempt.token.data.get(Effect)) and effect.is_done):
        attempt.fresh_doubt = doubts.doubt_of(attempt.token, node, Failure.of(cause, engine.mask), engine.clock.time())
    return error


def _unknown_in(error: BaseException | None, seen: set[int]) -> OutcomeUnknown | None:
    """A task may wrap it in an error of its own, and a task group does. `raise ... from None` disowns it."""
    if error is None or id(error) in seen or isinstance(error, OutcomeUnknown):
        return error if isinstance(error, OutcomeUnknown) else None
    seen.add(id(error))
    inner = [error.__cause__ if error.__suppress_context__ else error.__context__]
    inner += error.exceptions if isinstance(error, BaseExceptionGroup) else ()
    return next(filter(None, (_unknown_in(one, seen) for one in inner)), None)


def _handle(
    attempt: Attempt, error: BaseException, stage: str, ran: bool = True, built: bool = False, acted: bool = False
) -> Outcome:
    attempt.drop_writes()
    node, error = attempt.node, _in_doubt(attempt, error, acted) if ran else error
    logic = _Logic(attempt, error, recovers=stage != "module")
    broken = ran and logic.failure.type is ErrorType.SYSTEM
    try:
        if ran and attempt.doubt and node.reconcile_after is not None:
            output: TaskOutput = Reconcile()
        elif stage == "task":
            task = (attempt.task if built else node.handler()) or StandIn(node.name)
            attempt.delegate = lambda: logic.handle_exception(error, task)
            output = attempt.resolve(node.runner().handle_exception(task, logic, error))
            attempt.waives |= not logic.asked or (output is not None and output is not logic.decision)
        else:
            output = logic.handle_exception(error, StandIn(node.name))
        # A handler that delegates and forgets its `return` must not turn the failure into a success.
        outcome = _outcome(attempt, logic.decision if output is None else output)
    except RetryRequiredException as again:
        attempt.waives = not logic.asked
        outcome = _postpone(attempt, again.delay)
    except BaseException as raised:
        attempt.drop_writes()
        reason = _why_stopped(attempt, logic, error, raised)
        attempt.engine.log.error("{}", reason)
        outcome = _outcome(attempt, Stop(reason))
    if broken:
        attempt.slot.drop_resources(attempt.engine)
    outcome.failure, outcome.ran, outcome.doubt, outcome.waives = (
        logic.failure,
        ran,
        attempt.fresh_doubt,
        attempt.waives,
    )
    return outcome


def _why_stopped(attempt: Attempt, logic: _Logic, error: BaseException, raised: BaseException) -> str:
    mask, first = attempt.engine.mask, logic.failure
    if isinstance(raised, ProcessStopped):
        return text_of(raised, MAX_MESSAGE, mask)
    if raised is not error:
        second = Failure.of(raised, mask)
        logic.failure = replace(
            first,
            message=text_of(f"{first.message}; then its handler raised {second.code}: {second.message}", MAX_MESSAGE),
            trace=text_of(second.trace if first.trace in second.trace else f"{first.trace}\n{second.trace}", MAX_TRACE),
        )
    return f"Exception was thrown inside ODF task '{attempt.node.name}': {logic.failure.message}"
