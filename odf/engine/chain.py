"""Runs an attempt, and sends what it raises down the chain: runner, task, recovery, the configured module."""

from dataclasses import replace

from odf.core import BotTask, ErrorHandlingLogic, ErrorType, Failure, InDoubt, RetryRequiredException, TaskOutput
from odf.core.errors import OutcomeUnknown
from odf.core.failure import MAX_MESSAGE, MAX_TRACE, revive, text_of
from odf.core.tasks import ProcessStopped, StandIn
from odf.engine.attempt import CURRENT, Attempt, Outcome
from odf.engine.errors import Stop
from odf.engine.moves import Postpone
from odf.store import Contention, Outage


def run_attempt(attempt: Attempt) -> Outcome:
    """Never raises."""
    reset = CURRENT.set(attempt)
    try:
        if routed := attempt.data.get("failure"):
            return _handle(attempt, revive(Failure.from_json(routed["failure"])), routed["stage"], ran=False)
        if attempt.refusal:
            return _handle(attempt, attempt.refusal, "task")
        try:
            return _outcome(attempt, attempt.node.execute(attempt))
        except RetryRequiredException as again:
            return _postpone(attempt, again.delay)
        except (Outage, Contention) as outage:
            if not attempt.node.repeatable:
                return _handle(attempt, InDoubt(str(outage)), "task")
            attempt.engine.machine.sleep(0.2)
            return _postpone(attempt, 0)
        except BaseException as error:
            return _handle(attempt, error, "task", built=True)
    finally:
        for part in attempt.parts.values():
            part.close()
        CURRENT.reset(reset)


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

    def handle_exception(self, error: BaseException, task: BotTask) -> TaskOutput:
        self.decision = self._decide(error, task)
        return self.decision

    def _decide(self, error: BaseException, task: BotTask) -> TaskOutput:
        attempt = self._attempt
        if error is not self._error:
            error.__context__ = error.__context__ or self._error
            self._error, self.failure = error, Failure.of(error, attempt.engine.mask)
        for recover in attempt.node.recoveries if self._recovers else ():
            if (decision := recover(attempt, self.failure)) is not None:
                return decision
        module: ErrorHandlingLogic = attempt.engine.container.get(ErrorHandlingLogic)  # type: ignore[type-abstract]
        return module.handle_exception(error, task)


def _handle(attempt: Attempt, error: BaseException, stage: str, ran: bool = True, built: bool = False) -> Outcome:
    attempt.drop_writes()
    node = attempt.node
    if not node.repeatable and isinstance(error, OutcomeUnknown) and not isinstance(error, InDoubt):
        cause, error = error, InDoubt(error.reason)
        error.__cause__ = cause
    logic = _Logic(attempt, error, recovers=stage != "module")
    broken = ran and logic.failure.type is ErrorType.SYSTEM
    try:
        if stage == "task":
            task = (attempt.task if built else node.handler()) or StandIn(node.name)
            attempt.delegate = lambda: logic.handle_exception(error, task)
            output = attempt.resolve(node.runner().handle_exception(task, logic, error))
        else:
            output = logic.handle_exception(error, StandIn(node.name))
        # A handler that delegates and forgets its `return` must not turn the failure into a success.
        outcome = _outcome(attempt, logic.decision if output is None else output)
    except RetryRequiredException as again:
        outcome = _postpone(attempt, again.delay)
    except BaseException as raised:
        attempt.drop_writes()
        reason = _why_stopped(attempt, logic, error, raised)
        attempt.engine.log.error("{}", reason)
        outcome = _outcome(attempt, Stop(reason))
    if broken:
        attempt.slot.drop_resources(attempt.engine)
    outcome.failure, outcome.ran = logic.failure, ran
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
