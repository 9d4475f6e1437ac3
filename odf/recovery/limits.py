"""Limits that hold over all workers: steps at once, starts in a time, and errors in a row."""

from functools import partial

from odf.core import ErrorType, Rate, UsageError
from odf.core.clock import seconds
from odf.engine import BURST, RECHECK, Cell, Changes, Doubt, Gate, Node, Outcome, Token, errors, lookups
from odf.recovery.checks import whole_number

RETRY = 0.005
"""Seconds after which a turn is offered again, if those who wait for it were locked by other commits."""
_TOGETHER = 0.005
"""So many seconds of a rate may start at once, as far as that takes no more than a fiftieth off it."""


class Limit(Gate):
    """A gate whose state is in the cell `_name`, and that stands before its step's undo too."""

    limits = True
    _name: str

    def wait_keys(self) -> list[str]:
        return [self._name]

    def review(self, changes: Changes) -> None:
        """Put right what a wrong clock or a changed limit has left in the cell."""


def review_limits(changes: Changes) -> None:
    """Also frees those who wait for a limit that their step no longer has."""
    catalog = changes.engine.catalog
    for node in (node for graph in catalog.graphs.values() for node in graph.nodes.values()):
        for limit in _limits(node):
            limit.review(changes)
    for kind in ("slot", "rate", "breaker"):
        for definition, step, key in lookups.workload.waited_for(changes, kind):
            if not any(key in limit.wait_keys() for limit in _limits(catalog.by_hash[definition].nodes[step])):
                for token in lookups.tokens.waiting_at(changes, key, step):
                    if not any(key in limit.wait_keys() for limit in _limits(changes.acting(token))):
                        changes.wake(token)


def _limits(node: Node) -> list[Limit]:
    return [gate for gate in node.gates if isinstance(gate, Limit)]


class Concurrency(Limit):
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
            cell.value["limit"], cell.due = self._limit, cell.due or changes.now + RECHECK
            return False
        cell.value["inside"] = [*inside, token.id]
        return True

    def settled(self, changes: Changes, token: Token, outcome: Outcome) -> None:
        cell = changes.cell(self._name)
        if Doubt not in token.data:  # else an attempt that nobody waits for may still be running
            cell.value["inside"] = [other for other in cell.value.get("inside", []) if other != token.id]
        if cell.due is not None:
            changes.later.append(partial(next_for_slot, changes, cell))  # the move may hold the next one's family

    def review(self, changes: Changes) -> None:
        if changes.is_awaited(self._name):
            cell = changes.cell(self._name)
            cell.due = min(cell.due or changes.now, changes.now + RECHECK)


def next_for_slot(changes: Changes, cell: Cell) -> None:
    _offer(changes, cell, RECHECK)


def fill_slots(changes: Changes, cell: Cell) -> None:
    """The cell's alarm, which keeps trying while any wait, in case holders were stopped or lost."""
    free = cell.value.get("limit", 1) - len(changes.running(cell.value.get("inside", [])))
    for _ in range(free - 1):
        if not changes.offer(cell.name):
            break
    next_for_slot(changes, cell)


def _offer(changes: Changes, cell: Cell, next_in: float) -> None:
    pause = next_in if changes.offer(cell.name) else min(next_in, RETRY)
    cell.due = changes.now + pause if changes.is_awaited(cell.name) else None
    changes.timed |= cell.due is not None and pause < RECHECK


class Pace(Limit):
    """Spaces starts evenly, which keeps any window within the rate.

    At hundreds a second, a commit for each would fall behind. So `extra` ones may start with it, and the gaps grow
    by as much as that takes.
    """

    def __init__(self, name: str, rate: object) -> None:
        if not isinstance(rate, Rate):
            raise UsageError(f"rate is a Rate(calls, per=seconds), not {rate!r}")
        calls, per = whole_number("a Rate's calls", rate.calls), seconds(rate.per)
        self._extra = min(int(calls * _TOGETHER / per) if per else 0, calls // 50, BURST - 1)
        self._name, self._gap = f"rate:{name}", per / (calls - self._extra)

    def admit(self, changes: Changes, token: Token) -> bool:
        cell = changes.cell(self._name)
        self._clamp(changes, cell)
        if changes.now < cell.value.get("next", 0):
            changes.delay(token, None, cell.name)
            cell.due, changes.timed = _next_turn(cell), True
            return False
        earliest = changes.now - self._gap * self._extra
        self._allow(cell, max(cell.value.get("next", earliest), earliest) + self._gap)
        return True

    def review(self, changes: Changes) -> None:
        if changes.is_awaited(self._name):
            self._clamp(changes, cell := changes.cell(self._name))
            cell.due = min(cell.due or changes.now, changes.now + self._gap)

    def _clamp(self, changes: Changes, cell: Cell) -> None:
        """The next start is never more than one gap away, whatever the clock or the rate was before."""
        if cell.value:
            self._allow(cell, min(cell.value["next"], changes.now + self._gap))

    def _allow(self, cell: Cell, start: float) -> None:
        cell.value = {"next": start, "gap": self._gap, "extra": self._extra}


def next_in_pace(changes: Changes, cell: Cell) -> None:
    if changes.now < cell.value["next"]:
        cell.due = _next_turn(cell)
        return
    gap, extra = cell.value["gap"], cell.value.get("extra", 0)
    if extra and (others := min(int((changes.now - cell.value["next"]) / gap), extra)):
        changes.signal(cell.name, others, unlocked=True)
    _offer(changes, cell, gap * (1 + extra / 2))


def _next_turn(cell: Cell) -> float:
    """When half of the extra starts are due, so that being late for it loses none."""
    due: float = cell.value["next"] + cell.value["gap"] * cell.value.get("extra", 0) / 2
    return due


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
