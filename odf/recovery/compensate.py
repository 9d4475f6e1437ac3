"""Pattern 4: undo the transaction's finished steps."""

from dataclasses import dataclass

from odf.core import Failure, InDoubt, TaskOutput
from odf.engine import Attempt, Changes, Course, Move, Outcome, Token, start_undoing
from odf.recovery.ladder import BuiltInRung, PlacedRung, own_state


class Compensate(BuiltInRung):
    """A rung that undoes finished steps by their `compensate`, newest first, and then passes to the next rung."""

    not_for = ("poll",)
    starts_over = True

    def takes_unnamed(self, failure: Failure) -> bool:
        return not failure.is_a(InDoubt)

    def climb(self, attempt: Attempt, failure: Failure, place: PlacedRung, used: int) -> TaskOutput:
        return _Undo(place.index + 1)


@dataclass(slots=True)
class _Undo(Move):
    next_rung: int
    course = Course.GIVES_UP

    def __str__(self) -> str:
        return "undoing finished steps"

    def apply(self, changes: Changes, token: Token, outcome: Outcome) -> None:
        assert outcome.failure
        own_state(changes, token).resume_at = self.next_rung
        changes.fail(token, outcome.failure, "logic", counts=False)
        start_undoing(changes, token)
