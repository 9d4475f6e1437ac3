"""Pattern 1: try again, waiting twice as long each time."""

from odf.core import Duration, Failure, InDoubt, TaskOutput
from odf.core.clock import seconds
from odf.core.rung import On
from odf.engine import Builder, Changes, Course, Move, Outcome, Rewind, Token, current_attempt, restart
from odf.recovery.checks import whole_number
from odf.recovery.ladder import BuiltInRung, PlacedRung, put_aside

JITTER = 0.5
DAY = 86_400.0


class TryAgain(Move):
    """A rung's decision: run the step again after `delay`. No thread waits."""

    course = Course.AGAIN

    def __init__(self, delay: Duration = 0, note: str = "again") -> None:
        self.delay, self.note = seconds(delay), note

    def __str__(self) -> str:
        return f"{self.note} in {self.delay:.1f} s"

    def apply(self, changes: Changes, token: Token, outcome: Outcome) -> None:
        if Rewind in token.data:
            put_aside(changes, token)
        restart.rewind(changes, token, due=changes.now + self.delay)


class Retry(BuiltInRung):
    """A rung that runs the failed step again, up to `retries` times.

    It waits `delay`, then twice that and so on up to `max_delay`, plus up to half a second of jitter. An error's
    `retry_after` is waited in full, even past `max_delay`.
    """

    limited = counts_in_a_row = True

    def __init__(
        self, retries: int = 5, delay: Duration = 2, max_delay: Duration | None = None, *, on: On = None
    ) -> None:
        super().__init__(on=on)
        self.retries, self.delay, self.max_delay = retries, delay, max_delay

    def install(self, builder: Builder, place: PlacedRung) -> None:
        whole_number("retries", self.retries, least=0)
        self._waits()

    def takes(self, failure: Failure) -> bool:
        return not failure.is_a(InDoubt) and super().takes(failure)

    def decide(self, failure: Failure, used: int) -> TaskOutput:
        if used >= self.retries:
            return None
        first, longest = self._waits()
        wait = max(min(first * 2 ** min(used, 60), longest), failure.retry_after or 0)
        jitter = current_attempt().engine.machine.random.uniform(0, min(JITTER, wait))
        return TryAgain(wait + jitter, f"{used + 1} of {self.retries}")

    def _waits(self) -> tuple[float, float]:
        first = seconds(self.delay)
        return first, max(first, DAY) if self.max_delay is None else seconds(self.max_delay)
