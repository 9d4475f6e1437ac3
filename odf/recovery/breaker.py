"""Pattern 3: stop calling a service that is down. All workers share one state, in the cell `breaker:<name>`."""

from dataclasses import dataclass, field
from functools import partial
from typing import Literal

from odf.core import (
    Duration,
    ErrorType,
    Failure,
    InDoubt,
    TaskError,
    TaskOutput,
    UsageError,
)
from odf.core.clock import seconds
from odf.core.rung import On
from odf.engine import (
    BURST,
    RECHECK,
    UNDO,
    Attempt,
    Builder,
    Cell,
    Changes,
    Course,
    Doubt,
    Move,
    Outcome,
    Piece,
    Token,
    lookups,
)
from odf.recovery.checks import whole_number
from odf.recovery.fallback import BREAKER_OPEN, Fallback, may_stand_in
from odf.recovery.ladder import FLOW, BuiltInRung, Climb, PlacedRung, own_state
from odf.recovery.limits import RETRY, Limit
from odf.store import Link


@dataclass(slots=True)
class Probing(Piece):
    """On a token whose attempt is the probe of these breakers."""

    stored_as = "probing"
    breakers: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class BreakerOptions:
    failures: int
    reset: float
    successes: int


class Breakers(dict[str, BreakerOptions]):
    """The breakers that the use case declares."""


class CircuitBreaker(BuiltInRung):
    """A rung that stops calls to a service that is down, for all records and workers.

    It opens after `failures` failed attempts in a row, probes after `reset`, and closes after `successes` probes. While
    it is open, records take the step's `Fallback`, or else wait for up to `max_wait` and use no attempts.
    """

    not_for = (FLOW,)

    def __init__(
        self,
        name: str,
        failures: int = 10,
        reset: Duration = 300,
        successes: int = 3,
        max_wait: Duration = 86_400,
        *,
        on: On = None,
    ) -> None:
        super().__init__(on=on)
        self.name, self.failures, self.reset, self.successes, self.max_wait = name, failures, reset, successes, max_wait

    def install(self, builder: Builder, place: PlacedRung) -> None:
        if not isinstance(self.name, str) or not self.name:
            raise UsageError(f"a CircuitBreaker's first argument is the service's name, not {self.name!r}")
        terms = BreakerOptions(
            whole_number("failures", self.failures), seconds(self.reset), whole_number("successes", self.successes)
        )
        if builder.engine.container.get(Breakers).setdefault(self.name, terms) != terms:
            raise UsageError(f"the breaker '{self.name}' is declared elsewhere with other figures")
        node = place.ladder.node
        gate = _BreakerGate(self, terms, place)
        node.gates.insert(0, gate)
        place.ladder.first_say.append(gate.after_probe)

    def takes_unnamed(self, failure: Failure) -> bool:
        return failure.type is ErrorType.SYSTEM and (failure.retryable or failure.outcome_unknown)

    def decide(self, failure: Failure, used: int) -> None:
        """Always passes: a breaker acts before an attempt, wherever it stands in the list."""


def cell_name(breaker: str) -> str:
    return f"breaker:{breaker}"


def wait_keys(cell: str) -> list[str]:
    """Two queues take turns, so that a record that fails its probe goes to the back and can't keep the breaker open."""
    return [f"{cell}:0", f"{cell}:1"]


@dataclass(frozen=True)
class BreakerReading:
    state: Literal["CLOSED", "OPEN", "HALF_OPEN"]
    failures: int
    waiting: int
    next_probe: float | None


def read(link: Link, breaker: str, now: float) -> BreakerReading:
    waiting = lookups.workload.count_waiting(link, *wait_keys(cell_name(breaker)))
    until = (value := lookups.cells.value(link, cell_name(breaker))).get("until")
    failures, probing = value.get("failures", 0), until is not None and until <= now
    return BreakerReading(
        "CLOSED" if "until" not in value else "HALF_OPEN" if probing else "OPEN", failures, waiting, until
    )


class _BreakerGate(Limit):
    """A closed breaker's cell holds at most `failures`. An open one has `until`: `None` if an operator opened it."""

    def __init__(self, rung: CircuitBreaker, terms: BreakerOptions, place: PlacedRung) -> None:
        self._rung, self._terms, self._place, self._max_wait = rung, terms, place, seconds(rung.max_wait)
        self._name = cell_name(rung.name)
        self._fallback = next((one for one in place.ladder.places if isinstance(one.rung, Fallback)), None)

    def admit(self, changes: Changes, token: Token) -> bool:
        self._end_probe(token)
        if "until" not in changes.peek(self._name) or "until" not in (cell := changes.cell(self._name)).value:
            if Climb in token.data:
                token.data[Climb].waiting_since = None
            return True
        state = cell.value
        if _may_probe(changes, cell) and not changes.running([state["probe"]] if "probe" in state else []):
            state["probe"] = token.id
            token.data.need(Probing).breakers.append(self._name)
            return True
        return self._turn_away(changes, token, cell)

    def _turn_away(self, changes: Changes, token: Token, cell: Cell, probed: bool = False) -> bool:
        """True if the token goes to the chain instead of waiting."""
        climb, doubt = own_state(changes, token), token.data.get(Doubt)
        climb.waiting_since = min(climb.waiting_since or changes.now, changes.now)
        deadline, fallback = climb.waiting_since + self._max_wait, self._fallback
        diverted = fallback and token.node != UNDO and may_stand_in(token) and (not doubt or fallback.names(doubt))
        if diverted or changes.now >= deadline:
            message = f"the circuit breaker '{self._rung.name}' is open"
            error = TaskError(BREAKER_OPEN, message, retryable=False)
            changes.fail(token, Failure.of(error), "logic" if diverted else "task", counts=False)
            return True
        changes.delay(token, deadline, wait_keys(self._name)[cell.value.get("turn", 0) ^ probed])
        _set_alarm(changes, cell)
        return False

    def wait_keys(self) -> list[str]:
        return wait_keys(self._name)

    def _is_probe(self, token: Token) -> bool:
        return Probing in token.data and self._name in token.data[Probing].breakers

    def _end_probe(self, token: Token) -> bool:
        if was_probe := self._is_probe(token):
            token.data[Probing].breakers.remove(self._name)
        return was_probe

    def review(self, changes: Changes) -> None:
        """A wrong clock may have put the next probe far ahead."""
        if (changes.peek(self._name).get("until") or 0) > changes.now + self._terms.reset:
            cell = changes.cell(self._name)
            cell.value["until"] = changes.now
            ring(changes, cell)

    def after_probe(self, attempt: Attempt, failure: Failure) -> TaskOutput:
        """A failed probe is the service's fault, so it costs the record nothing."""
        if not self._is_probe(attempt.token) or not self._rung.takes(failure) or failure.is_a(InDoubt):
            return None
        if self._fallback and (attempt.doubt or not self._fallback.takes(failure)):
            return None
        return self._place.ladder.decided(
            attempt, failure, self._place, _Probed(self._place.ladder.node.gates.index(self))
        )

    def wait_again(self, changes: Changes, token: Token) -> None:
        cell = changes.cell(self._name)
        if "until" in cell.value:
            self._turn_away(changes, token, cell, probed=True)
        else:
            changes.ready(token)

    def settled(self, changes: Changes, token: Token, outcome: Outcome) -> None:
        failure, probe = outcome.failure, self._end_probe(token)
        if not outcome.ran or not (failure or probe or "failures" in changes.peek(self._name)):
            return
        cell = changes.cell(self._name)
        failed, succeeded = (
            failure and self._rung.takes(failure),
            not failure
            and (
                outcome.move.event == "step.completed" or (token.node == UNDO and outcome.move.course is Course.ONWARD)
            ),
        )
        if "until" not in cell.value:
            self._count(changes, token, cell, failure if failed else None, succeeded)
        elif probe and cell.value.pop("probe", None) == token.id:
            self._judge(changes, token, cell, bool(failed), succeeded)

    def _count(self, changes: Changes, token: Token, cell: Cell, failure: Failure | None, succeeded: bool) -> None:
        if succeeded:
            cell.value = {}
        elif failure:
            count = cell.value["failures"] = cell.value.get("failures", 0) + 1
            if count >= self._terms.failures:
                cell.value["until"] = changes.now + self._terms.reset
                message = (
                    f"The circuit breaker '{self._rung.name}' opened after {count} failures: {failure.message[:500]}"
                )
                changes.alert("breaker_opened", message, token, breaker=self._rung.name)
                changes.afterwards.append(partial(changes.engine.log.warning, "{}", message))

    def _judge(self, changes: Changes, token: Token, cell: Cell, failed: bool, succeeded: bool) -> None:
        state = cell.value
        if failed:
            state |= {"until": changes.now + self._terms.reset, "successes": 0, "failures": state["failures"] + 1}
            changes.log("breaker.reopened", token, breaker=self._rung.name)
            return
        state["successes"] = state.get("successes", 0) + succeeded
        if state["successes"] >= self._terms.successes:
            changes.log("breaker.closed", token, breaker=self._rung.name)
            changes.afterwards.append(
                partial(changes.engine.log.info, "The circuit breaker '{}' closed", self._rung.name)
            )
            cell.value = {}
        ring(changes, cell)


@dataclass(slots=True)
class _Probed(Move):
    gate: int
    uses_attempt = False
    course = Course.AGAIN

    def __str__(self) -> str:
        return "the probe failed, so it stays open"

    def apply(self, changes: Changes, token: Token, outcome: Outcome) -> None:
        gate = changes.node(token).gates[self.gate]
        assert isinstance(gate, _BreakerGate)
        gate.wait_again(changes, token)


def _may_probe(changes: Changes, cell: Cell) -> bool:
    until = cell.value["until"]
    return until is not None and until <= changes.now


def _set_alarm(changes: Changes, cell: Cell) -> None:
    until = cell.value["until"]
    cell.due = None if until is None else until if until > changes.now else changes.now + RECHECK


def ring(changes: Changes, cell: Cell) -> None:
    """Wake everyone if the breaker is closed, and one record if it is time for a probe."""
    keys, cell.due, changes.timed = wait_keys(cell.name), None, True
    if "until" not in cell.value:
        woken = sum(changes.signal(key, BURST, unlocked=True) for key in keys)
        cell.due = changes.now + RETRY * (not woken) if any(map(changes.is_awaited, keys)) else None
        return
    if _may_probe(changes, cell) and not changes.offer(keys[cell.value.get("turn", 0)]):
        cell.value["turn"] = cell.value.get("turn", 0) ^ 1
        if not changes.offer(keys[cell.value["turn"]]) and not any(map(changes.is_awaited, keys)):
            return
    _set_alarm(changes, cell)


def force(changes: Changes, breaker: str, opened: bool) -> None:
    """An operator's word: open until closed, or closed now."""
    cell = changes.cell(cell_name(breaker))
    cell.value = {"failures": cell.value.get("failures", 0), "until": None} if opened else {}
    changes.log("operator.open_breaker" if opened else "operator.close_breaker", None, breaker=breaker)
    ring(changes, cell)
