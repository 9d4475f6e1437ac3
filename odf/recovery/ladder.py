"""A step's rungs, tried in the order written."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import ClassVar

from odf.core import Failure, InDoubt, OutcomeUnknown, TaskOutput
from odf.core.rung import Rung
from odf.engine import (
    Attempt,
    Builder,
    Changes,
    Data,
    Doubt,
    Lifetime,
    Listener,
    Move,
    Node,
    Outcome,
    Participant,
    Piece,
    TaskNode,
    Token,
    Write,
    doubts,
    may_pass,
)

FLOW = "flow"
"""In `not_for`: every step that is no task, such as a condition."""


@dataclass(slots=True)
class Climb(Piece):
    """What the rungs have done for a token: how often each has decided, and the attempts at each stand-in."""

    stored_as = "recovery"
    lifetime = Lifetime.FAILURE
    used: dict[str, int] = field(default_factory=dict)
    attempts: dict[str, int] = field(default_factory=dict)
    resume_at: int = 0
    waiting_since: float | None = None
    """For an open breaker."""


@dataclass(slots=True)
class Climbs(Piece):
    """On a transaction: the climbs of rows that have gone back to an earlier step, for when they return."""

    stored_as = "recoveries"
    left: dict[str, Climb] = field(default_factory=dict)


class BuiltInRung(Rung):
    """A rung that may add to its step, and that sees more of the attempt than `decide` does."""

    not_for: ClassVar[tuple[str, ...]] = ()
    """The kinds of node that go without it. A monitor's `poll`, for one, has no record to move."""
    limited: ClassVar[bool] = False
    """If so, passing on a failure that it takes means that it is used up."""
    counts_in_a_row: ClassVar[bool] = False
    """If so, an attempt that puts itself off without failing gives it its turns back."""
    starts_over: ClassVar[bool] = False

    def install(self, builder: Builder, place: "PlacedRung") -> None:
        """Add nodes and gates, and refuse a wrong declaration."""

    def climb(self, attempt: Attempt, failure: Failure, place: "PlacedRung", used: int) -> TaskOutput:
        """What the engine asks in place of `decide`, with more of the attempt at hand."""
        return self.decide(failure, used)


@dataclass(eq=False)
class PlacedRung:
    """A rung on one step's ladder. `nodes` are those that it leads to."""

    ladder: "Ladder"
    index: int
    rung: Rung
    nodes: list[str] = field(default_factory=list)

    @property
    def key(self) -> str:
        """With the rung's class, so that one which a redeploy puts here doesn't inherit another's count."""
        return f"{self.ladder.node.id}:{self.index}:{type(self.rung).__name__}"

    def takes(self, failure: Failure) -> bool:
        if failure.is_a(InDoubt):  # a wide `on`, such as Exception, must not get past "ask a person"
            return self.rung.takes(failure) and (
                not self.rung.on or not {InDoubt, failure.code}.isdisjoint(self.rung.on)
            )
        return self.rung.takes(failure)

    def names(self, doubt: Doubt) -> bool:
        """Whether the author has waived this doubt, by its code or by a class that means no more than doubt."""
        cause = doubt.cause
        return not doubt.done_before and any(
            one == cause.code if isinstance(one, str) else issubclass(one, OutcomeUnknown) and cause.is_a(one)
            for one in self.rung.on
        )

    def ask(self, attempt: Attempt, failure: Failure) -> TaskOutput:
        used = state_of(attempt.token).used.get(self.key, 0)
        if isinstance(self.rung, BuiltInRung):
            return self.rung.climb(attempt, failure, self, used)
        return self.rung.decide(failure, used)


class Ladder:
    """One step's recovery rungs, in the order in which they are tried.

    `source` says whose declaration applies: the step's, the task's or the process's.
    """

    def __init__(self, node: Node, rungs: Sequence[Rung], source: str) -> None:
        self.node, self.source = node, source
        kind = node.kind if isinstance(node, TaskNode) else FLOW
        fitting = [rung for rung in rungs if kind not in getattr(rung, "not_for", ())]
        self.places = [PlacedRung(self, index, rung) for index, rung in enumerate(fitting)]
        self.first_say: list[Callable[[Attempt, Failure], TaskOutput]] = []
        """Asked before any rung."""
        self.serves: PlacedRung | None = None
        """If this step is a fallback: the rung that led here."""

    def decide(self, attempt: Attempt, failure: Failure) -> TaskOutput:
        for say in self.first_say:
            if (decision := say(attempt, failure)) is not None:
                return decision
        return self.climb(attempt, failure, state_of(attempt.token).resume_at)

    def climb(self, attempt: Attempt, failure: Failure, start: int, first_takes: bool = False) -> TaskOutput:
        trail = attempt.part(_Trail)
        for place in self.places[start:]:
            if not ((first_takes and place.index == start) or place.takes(failure)):
                continue
            limited = getattr(place.rung, "limited", False)
            if (decision := place.ask(attempt, failure)) is not None:
                move, doubt = attempt.move_for(decision), attempt.doubt
                if move.passes and not (isinstance(self.node, TaskNode) and may_pass(self.node, attempt.token)):
                    continue
                if doubt and not doubts.allows(doubt, move):
                    if not place.names(doubt):
                        continue
                    attempt.waives = True
                trail.exhausted = None if limited else trail.exhausted
                return self.decided(attempt, failure, place, move)
            if limited:
                trail.exhausted = failure
        return self._fall_off(attempt, failure) if self.serves else None

    def decided(self, attempt: Attempt, failure: Failure, place: PlacedRung, decision: TaskOutput) -> Move:
        move, rung = attempt.move_for(decision), type(place.rung).__name__
        said = f"{rung}: {move}" if type(move).__str__ is not object.__str__ else rung
        attempt.engine.log.info("Failed with {}. {}", failure.code, said)
        return _Decided(move, place.key, {"rung": rung, "source": self.source, "code": failure.code, "message": said})

    def _fall_off(self, attempt: Attempt, failure: Failure) -> TaskOutput:
        """A fallback that has failed hands the failure back to the step that it stood in for."""
        assert self.serves
        origin = self.serves.ladder
        attempt.part(_Trail).back_to, attempt.node = origin.node.id, origin.node
        decision = origin.climb(
            attempt, failure, self.serves.index, first_takes=self.serves.rung.takes_unnamed(failure)
        )
        others = (recover(attempt, failure) for recover in origin.node.recoveries[1:] if not origin.serves)
        return decision if decision is not None else next((one for one in others if one is not None), None)


def _place_of(token: Token) -> str:
    return f"{token.seed} {token.node}"


def state_of(token: Token) -> Climb:
    kept = token.record.txn.data.get(Climbs)
    return token.data.get(Climb) or (kept and kept.left.get(_place_of(token))) or Climb()


def own_state(changes: Changes, token: Token) -> Climb:
    """The same, to be changed in a commit."""
    if Climb not in token.data and (kept := token.record.txn.data.get(Climbs)):
        token.data.put(kept.left.pop(_place_of(token), Climb()))
        changes.save(token.record.txn)
    return token.data.need(Climb)


def put_aside(changes: Changes, token: Token) -> None:
    """Before a retry that starts at an earlier step."""
    token.record.txn.data.need(Climbs).left[_place_of(token)] = own_state(changes, token)
    changes.save(token.record.txn)


class Polls(Listener):
    def polled(self, changes: Changes, token: Token) -> None:
        """A rung after one that starts over keeps its count, or the record could go round for ever."""
        if (climb := token.data.get(Climb)) and (ladder := changes.node(token).parts.get(Ladder)):
            for place in takewhile(lambda place: not getattr(place.rung, "starts_over", False), ladder.places):
                if getattr(place.rung, "counts_in_a_row", False):
                    climb.used.pop(place.key, None)


def switch(changes: Changes, token: Token, node_id: str) -> None:
    """Put the token at another node for the same step. Each keeps its own count of attempts."""
    attempts = own_state(changes, token).attempts
    attempts[token.node] = token.attempt
    token.node, token.attempt = node_id, attempts.get(node_id, 0)
    token.queue = changes.node(token).queue


@dataclass
class _Decided(Move):
    move: Move
    key: str
    detail: Data

    def __post_init__(self) -> None:
        traits = ("uses_attempt", "opens_error", "is_final", "urgent", "course", "passes")
        vars(self).update({name: getattr(self.move, name) for name in traits})

    def apply(self, changes: Changes, token: Token, outcome: Outcome) -> None:
        state = own_state(changes, token)
        state.used[self.key], state.resume_at = state.used.get(self.key, 0) + 1, 0
        changes.log("recovery.tried", token, **self.detail)
        self.move.apply(changes, token, outcome)


class _Trail(Participant):
    """What the climb has to record, whatever is decided further down the chain."""

    survives_failure = True

    def __init__(self, attempt: Attempt) -> None:
        self.back_to: str | None = None
        self.exhausted: Failure | None = None

    def writes(self) -> list[Write]:
        return [_Climbed(self.back_to, self.exhausted)] if self.back_to or self.exhausted else []


@dataclass(slots=True)
class _Climbed(Write):
    back_to: str | None
    exhausted: Failure | None

    def apply(self, changes: Changes, token: Token) -> None:
        if self.back_to:
            switch(changes, token, self.back_to)
        if failure := self.exhausted:
            group = failure.group(changes.node(token).name)
            message = f"Recovery of '{token.node}' is exhausted: {failure.code}: {failure.message[:500]}"
            changes.alert("recovery_exhausted", message, token, once_per=group, group=group)
