"""Keys for the several outside calls that one step may make."""

import threading
from collections import Counter
from uuid import UUID, uuid5

from odf.engine.attempt.attempt import Attempt
from odf.engine.seams import Participant, Write

_counting = threading.Lock()


class Calls(Participant):
    """The outside calls of one attempt: it gives each a key, and knows whether any has changed something.

    A key comes from the step's key, the target, and how many calls to it came before, so each attempt gets the same
    ones. The content has no part in it: a timestamp there would make each retry look like a new order.
    """

    survives_failure = True

    def __init__(self, attempt: Attempt) -> None:
        self._attempt, self._made = attempt, Counter[tuple[str, str]]()
        self.acted = False
        """Set it once a call has changed something. Any exception but the task's own `TaskError` leaves a doubt."""
        self.need_keys = attempt.acting.repeatable and not attempt.acting.read_only
        """Whether the attempt is still running, and its changes could be made again."""
        self.failed: dict[object, str] = {}
        """The keys of failed calls by their content, for a task that repeats one by itself."""

    @classmethod
    def of(cls, attempt: Attempt) -> "Calls":
        with _counting:
            return attempt.part(cls)

    def next_key(self, target: str) -> str:
        step = self._attempt.idempotency_key
        with _counting:
            self._made[step, target] += 1
            return str(uuid5(UUID(step), f"{target} {self._made[step, target]}"))

    def writes(self) -> list[Write]:
        return []

    def close(self) -> None:
        self.need_keys = False
