"""A sweep's own account of what each step did outside, kept from the attempts that it saw."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from odf.app import Odf
from odf.engine import (
    UNDO,
    Attempt,
    Course,
    Effect,
    Engine,
    Outcome,
    Skip,
    Token,
    effects,
    lookups,
    undo_log,
)

Business = tuple[str, str, int]
"""A seed, a step and a turn. A step and its fallbacks do one piece of business."""


@dataclass
class _Act:
    step: str
    key: str
    transaction: str | None
    compensates: bool
    is_heard: bool
    """Whether odf has learnt that it happened."""


class Tally:
    """Counts the outside effects of one run of a fault sweep.

    It takes a repeatable task's service to honour keys, and any other's to ignore them.
    """

    def __init__(self, odf: Odf) -> None:
        self._odf = odf
        self._standing = defaultdict[Business, list[_Act]](list)
        self._doubled: dict[str, None] = {}
        self._undone: set[str] = set()

    def ran(self, attempt: Attempt, step: str, outcome: Outcome, is_heard: bool) -> bool:
        """Whether the attempt acted."""
        node, key = attempt.acting, attempt.idempotency_key
        if outcome.failure or outcome.move.course is not Course.ONWARD or isinstance(outcome.move, Skip):
            return False
        if attempt.token.node == UNDO:
            if key in self._undone and not node.repeatable:
                self._doubled[step] = None
            self._undone.add(key)
            del self._standing[_business(attempt)][-1:]
        elif not node.read_only and outcome.move.passes:
            acts = self._standing[_business(attempt)]
            acts[:] = [act for act in acts if act.key != key or not node.repeatable]
            if acts:
                self._doubled[step if acts[-1].step == step else f"{acts[-1].step} and {step}"] = None
            acts.append(_Act(step, key, attempt.transaction_uuid, node.compensates, is_heard))
        return True

    def heard(self, attempt: Attempt, outcome: Outcome) -> Outcome:
        """An attempt that did not act may have reconciled."""
        if outcome.move.passes and not outcome.failure and attempt.token.node != UNDO:
            for act in self._standing[_business(attempt)]:
                act.is_heard = True
        return outcome

    def problems(self) -> Iterator[str]:
        yield from (f"done twice: {step}" for step in self._doubled)
        if self.cannot_do_better():
            return
        odf, acts = self._odf, [act for acts in self._standing.values() for act in acts]
        errors, settled = odf.errors(include_closed=True), {"skipped", None}
        asked = {error.transaction for error in errors if error.in_doubt and error.resolution in settled}
        aborted = {one.uuid for one in odf.transactions(status="ABORTED")}
        with odf.get(Engine).database.read() as link:
            unattended = lookups.errors.steps_not_undone(link)
        for problem, steps in {
            "left standing after an abort": [
                one.step for one in acts if one.compensates and one.transaction in aborted
            ],
            "in doubt, and nobody is asked": [a.step for a in acts if not a.is_heard and a.transaction not in asked],
            "not undone, and nobody is asked": unattended,
        }.items():
            if steps:
                yield f"{problem}: {', '.join(dict.fromkeys(steps))}"

    def cannot_do_better(self) -> bool:
        """An undo or an error handler that fails ends as an open error."""
        with self._odf.get(Engine).database.read() as link:
            return lookups.errors.has_failed_handler(link)


def _business(attempt: Attempt) -> Business:
    token: Token = attempt.token
    step = effects.origin(attempt.acting).id
    if undo := token.data[undo_log.Undoing].effect if token.node == UNDO else None:
        return undo.seed, f"{attempt.engine.catalog.by_hash[undo.definition].name}/{step}", undo.turn
    return token.seed, f"{token.process}/{step}", (token.data.get(Effect) or Effect()).turn
