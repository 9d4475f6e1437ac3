"""Sums any finished transaction from its history: who was needed, where its time went, and what was due."""

from bisect import bisect_right
from collections.abc import Iterable
from functools import cache

from odf.insights.histogram import SHORTEST
from odf.insights.past import NEEDS_A_PERSON, Below, Error, Past, Record, Txn, read_past
from odf.insights.sums import Sums, quarter_of
from odf.store import Link

Period = tuple[int, int]
_NEVER = 2**62
_ATTEMPTS = ("step.completed", "step.failed")


class _Errors:
    """Those of one family. Any of them may hold up all of its members."""

    def __init__(self, errors: list[Error]) -> None:
        self.open = _joined((one.opened, _NEVER if one.closed is None else one.closed) for one in errors)
        self.closings = sorted(one.closed for one in errors if one.closed is not None)
        self.of_record: dict[int, list[Error]] = {}
        for one in errors:
            self.of_record.setdefault(one.record, []).append(one)


def add_transactions(link: Link, ids: list[int], sums: Sums) -> None:
    past = read_past(link, ids)
    errors_of = cache(lambda root: _Errors(past.errors.get(root, [])))
    for txn in past.txns:
        one = _Transaction(txn, past, errors_of(txn.root), sums)
        for root in {below.root for below in one.below} - {txn.root}:
            one.people += errors_of(root).open
        one.add()


class _Transaction:
    def __init__(self, txn: Txn, past: Past, errors: _Errors, sums: Sums) -> None:
        self.txn, self.past, self.errors, self.sums, self.quarter = txn, past, errors, sums, quarter_of(txn.ended)
        self.records, self.below = past.records.get(txn.id, []), past.below.get(txn.id, [])
        self.work: list[Period] = []
        self.queueing: list[Period] = []
        self.people = list(errors.open)
        self.arrivals: list[int] = []
        """When its children ended or failed. Its join may have waited for any of those."""
        self.is_attended = False

    def add(self) -> None:
        if self.below:
            self._look_below()
        for record in self.records:
            self._add_steps(record)
            self._add_people(record)
            if record.due is not None and record.ended is not None:
                self._add_deadline("records", record.process, record.ended <= record.due, record.outcome == "completed")
        self._add_elapsed()
        if self.txn.status == "COMPLETED" and self.txn.root == self.txn.id:
            self._add_served()

    def _look_below(self) -> None:
        for below in self.below:
            self.arrivals += [] if below.ended is None else [below.ended]
            for line in self.past.lines.get(below.id, ()):
                self.is_attended |= line.kind in NEEDS_A_PERSON and line.time <= self.txn.ended
                self.arrivals += [line.time] * (line.kind == "error.opened")
            for task in self.past.tasks.get(below.id, ()):
                self.people.append((task.opened, _NEVER if task.closed is None else task.closed))
        self.arrivals.sort()

    def _add_steps(self, record: Record) -> None:
        """An attempt has queued since its record last moved, unless its step had put it off, as a retry does."""
        moved, put_off, durations = record.started, set[str | None](), self.sums.durations
        releases = [moments for moments in (self.arrivals, self.errors.closings) if moments]
        for _, kind, step, time, work in self.past.lines.get(record.id, ()):
            if work is not None and step is not None:
                for moments in releases:
                    if place := bisect_right(moments, time):
                        moved = max(moved, moments[place - 1])
                self.work.append((time - work, time))
                if kind in _ATTEMPTS:
                    durations[self.quarter, ("step work", record.process, step)].append(work)
                if step not in put_off:
                    self.queueing.append((moved, time))
                    if kind in _ATTEMPTS:
                        durations[self.quarter, ("step queueing", record.process, step)].append(time - work - moved)
                put_off.discard(step)
            if kind == "step.failed":
                self.sums.counts[self.quarter, ("step failed", record.process, step or "")] += 1
                put_off.add(step)
            elif kind == "step.postponed":
                put_off.add(step)
            elif kind in ("error.opened", "task.opened"):
                put_off.discard(step)
            self.is_attended |= kind in NEEDS_A_PERSON
            moved = time

    def _add_people(self, record: Record) -> None:
        tasks = self.past.tasks.get(record.id, ())
        for task in tasks:
            if task.closed is not None:
                self.people.append((task.opened, task.closed))
                self._add_wait(task.process, task.step, task.closed - task.opened)
                if task.due is not None and task.state != "refused":  # that one is asked again
                    self._add_deadline("tasks", task.process, task.closed <= task.due, task.state != "withdrawn")
        for error in self.errors.of_record.get(record.id, ()):
            if error.by and error.closed is not None and all(task.error != error.id for task in tasks):
                self._add_wait(error.process, error.step, error.closed - error.opened)

    def _add_wait(self, process: str, step: str, duration: int) -> None:
        self.sums.durations[self.quarter, ("step people", process, step)].append(duration)

    def _add_deadline(self, kind: str, process: str, is_in_time: bool, is_done: bool) -> None:
        """What was given up before it was due has neither met nor missed its time."""
        if is_done or not is_in_time:
            self.sums.counts[self.quarter, (f"{kind}_{'met' if is_in_time else 'missed'}", process)] += 1

    def _add_elapsed(self) -> None:
        """Each moment counts once: as work if any step ran, else as waiting for people, else as queueing."""
        txn, people = self.txn, self.people if self.is_attended else []
        work = self._covered(self.work)
        with_people = self._covered(self.work + people) if people else work
        known, overall = self._covered(self.work + people + self.queueing), txn.ended - txn.started
        parts = {"overall": overall, "work": work, "queueing": known - with_people}
        waits = {"people": with_people - work, "other": overall - known}
        outcome = "aborted" if txn.status == "ABORTED" else "attended" if self.is_attended else "unattended"
        processes = tuple(sorted({record.process for record in self.records}))
        for part, duration in (*parts.items(), *(wait for wait in waits.items() if wait[1] >= SHORTEST)):
            self.sums.transactions[self.quarter, processes, outcome, part].append(duration)

    def _covered(self, periods: list[Period]) -> int:
        total, reached, last = 0, self.txn.started, self.txn.ended
        for start, end in sorted(periods):
            if end > last:  # `min` and `max` would double the time that this takes
                end = last
            if end > reached and end > start:
                total, reached = total + end - (start if start > reached else reached), end
        return total

    def _add_served(self) -> None:
        """A root answers for its dependent children, whose work is undone if it is aborted."""
        split = {below.origin for below in self.below}
        dependent = [below for below in self.below if below.root == self.txn.id and below.status == "COMPLETED"]
        records: list[Record | Below] = [*self.records, *dependent]
        for record in records:
            if record.outcome == "completed" and record.id not in split:
                self.sums.counts[self.quarter, ("served", record.process)] += 1


def _joined(periods: Iterable[Period]) -> list[Period]:
    """The same time in as few periods as can be."""
    joined: list[Period] = []
    for start, end in sorted(periods):
        if joined and start <= joined[-1][1]:
            joined[-1] = (joined[-1][0], max(end, joined[-1][1]))
        else:
            joined.append((start, end))
    return joined
