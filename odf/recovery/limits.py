"""Limits that hold over all workers: steps at once, starts in a time, and errors in a row."""

from odf.core import ErrorType, Rate, UsageError
from odf.core.clock import seconds
from odf.engine import Cell, Changes, Gate, Outcome, Token, errors
from odf.engine.changes import RECHECK
from odf.recovery.checks import whole_number


class Concurrency(Gate):
    """The cell lists those let in. Whoever of them is not running has no slot, so none is lost with a worker."""

    def __init__(self, name: str, limit: object) -> None:
        self._name, self._limit = f"slot:{name}", whole_number("concurrency", limit)

    def admit(self, changes: Changes, token: Token) -> bool:
        cell = changes.cell(self._name)
        inside = [other for other in cell.value.get("inside", []) if other != token.id]
        if len(inside) >= self._limit:
            inside = changes.running(inside)
        if len(inside) >= self._limit:
            changes.delay(token, None, cell.name)
            cell.due = cell.due or changes.now + RECHECK
            return False
        cell.value["inside"] = [*inside, token.id]
        return True

    def settled(self, changes: Changes, token: Token, outcome: Outcome) -> None:
        cell = changes.cell(self._name)
        cell.value["inside"] = [other for other in cell.value.get("inside", []) if other != token.id]
        if cell.due is not None:
            next_for_slot(changes, cell)


def next_for_slot(changes: Changes, cell: Cell) -> None:
    """Also the cell's alarm, which keeps trying while any wait, in case a holder was cancelled."""
    more = changes.signal(cell.name, 1) and changes.waiting_for(cell.name, 1)
    cell.due = changes.now + RECHECK if more else None


class Pace(Gate):
    """Spaces starts evenly, which keeps any window within the rate."""

    def __init__(self, name: str, rate: object) -> None:
        if not isinstance(rate, Rate):
            raise UsageError(f"rate is a Rate(calls, per=seconds), not {rate!r}")
        self._name, self._gap = f"rate:{name}", seconds(rate.per) / whole_number("a Rate's calls", rate.calls)

    def admit(self, changes: Changes, token: Token) -> bool:
        cell = changes.cell(self._name)
        if changes.now < cell.value.get("next", 0):
            changes.delay(token, None, cell.name)
            cell.due, changes.timed = cell.value["next"], True
            return False
        cell.value = {"next": changes.now + self._gap, "gap": self._gap}
        return True


def next_in_pace(changes: Changes, cell: Cell) -> None:
    if changes.now < cell.value["next"]:
        cell.due = cell.value["next"]
    elif changes.signal(cell.name, 1) and changes.waiting_for(cell.name, 1):
        cell.due = changes.now + cell.value["gap"]


class Streak(Gate):
    """Pauses the process when one step ends in a system error for `limit` records in a row.

    Its fallbacks count as that step.
    """

    def __init__(self, process: str, step: str, limit: object) -> None:
        self._name, self._step, self._limit = f"streak:{process}/{step}", step, whole_number("pause_after", limit)

    def settled(self, changes: Changes, token: Token, outcome: Outcome) -> None:
        failure = outcome.failure
        if failure is None:
            if changes.peek(self._name) and outcome.move.event == "step.completed":
                changes.cell(self._name).value = {}
        elif failure.type is ErrorType.SYSTEM and outcome.move.opens_error:
            cell = changes.cell(self._name)
            count = cell.value.get("errors", 0) + 1
            cell.value = {"errors": count} if count < self._limit else {}
            if count >= self._limit:
                last = f"{failure.code}: {failure.message[:500]}"
                errors.halt(
                    changes, token, "paused", f"{count} system errors in a row at '{self._step}'; the last was {last}"
                )
