"""Fails each step of a use case in turn, and reports what became of the records."""

import tempfile
import threading
from collections import Counter, deque
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args

from odf.app import ManualTaskInfo, Odf
from odf.core import BusinessError, Duration
from odf.core.tasks import ProcessStopped
from odf.engine import Attempt, Changes, Engine, Move, Outcome, Token
from odf.engine.engine import Runner
from odf.engine.families import UNDO
from odf.engine.rows import EXEMPT, FAILED
from odf.engine.settling import reclaim
from odf.testing.clock import VirtualClock

Kind = Literal["exception", "business error", "crash"]
MAX_RUNS = 200
"""A step that runs this often for one transaction is looping."""
Bindings = Mapping[Any, Any]


@dataclass(frozen=True)
class Fault:
    """An exception or a business error strikes every attempt. A crash strikes once a record, after the step has run."""

    step: str
    kind: Kind

    def __str__(self) -> str:
        return f"{self.kind} in {self.step}"


@dataclass(frozen=True)
class Case:
    """One run. Its last fault is the one under test; those before it lead to that step."""

    faults: tuple[Fault, ...]
    endings: dict[str, int]
    problems: list[str]

    def __str__(self) -> str:
        endings = ", ".join(f"{count} {ending}" for ending, count in self.endings.items())
        return "\n    ! ".join([f"{', then '.join(map(str, self.faults)) or 'no fault'}: {endings}", *self.problems])


@dataclass(frozen=True)
class SweepReport:
    cases: list[Case]

    @property
    def problems(self) -> list[Case]:
        return [case for case in self.cases if case.problems]

    def assert_sound(self) -> None:
        __tracebackhide__ = True
        if self.problems:
            raise AssertionError("the fault sweep found problems:\n" + "\n".join(map(str, self.problems)))

    def __str__(self) -> str:
        return "\n".join(map(str, self.cases))


def fault_sweep(
    usecase: str | Path,
    records: Mapping[str, Iterable[Mapping[str, Any]]] | None = None,
    *,
    bindings: Bindings | Callable[[], Bindings] | None = None,
    answer: Callable[[ManualTaskInfo], Mapping[str, Any] | None] | None = None,
    check: Callable[[Odf], None] | None = None,
    wait: Duration = 7 * 86_400,
    **settings: Any,
) -> SweepReport:
    """Run `records`, given by process, once for each fault in each step that they reach, on a new database each time.

    Fallbacks, handlers and undos are struck too. Give `bindings` as a function for fresh fakes in each run. `answer`
    answers manual tasks, or leaves them with `None`. An assertion that fails in `check` is a problem of that run.
    """
    rows = {process: list(given) for process, given in (records or {}).items()}
    cases, known, pending = [], set[str](), deque[tuple[Fault, ...]]([()])
    while pending:
        faults = pending.popleft()
        fakes = bindings() if callable(bindings) else bindings
        with tempfile.TemporaryDirectory() as folder:
            own = {"dataDir": folder, "databaseUrl": "sqlite:///sweep.db"}
            with Odf.load(usecase, clock=VirtualClock(), bindings=fakes, **settings | own) as odf:
                striker = _Striker(faults)
                odf.get(Engine).interceptors.insert(0, striker)
                _drive(odf, rows, answer, wait, striker.looped)
                cases.append(Case(faults, _endings(odf), [*striker.problems, *_problems(odf, check)]))
        new = [step for step in striker.reached if step not in known]
        known.update(new)
        pending += [(*faults, Fault(step, kind)) for step in new for kind in get_args(Kind)]
    return SweepReport(cases)


class _Striker:
    def __init__(self, faults: tuple[Fault, ...]) -> None:
        self._kinds = {fault.step: fault.kind for fault in faults}
        self._runs = Counter[tuple[str, int]]()
        self.reached: dict[str, None] = {}
        self.problems: list[str] = []
        self.looped = threading.Event()

    def __call__(self, inner: Runner, attempt: Attempt) -> Outcome:
        node, token = attempt.node.acting(attempt), attempt.token
        if not node.works or "failure" in attempt.data or token.record.txn.standing:
            return inner(attempt)
        step = f"{token.process}/{node.id}" + (".compensate" if token.node == UNDO else "")
        self.reached[step] = None
        self._runs[step, token.record.txn_id] += "probe" not in attempt.data.values()  # `max_wait` ends those
        runs, kind = self._runs[step, token.record.txn_id], self._kinds.get(step)
        if runs == MAX_RUNS:
            self.problems.append(f"looping: {step} ran {MAX_RUNS} times for one transaction")
            self.looped.set()
        if kind == "exception":
            attempt.refusal = RuntimeError("a fault from the sweep")
        elif kind == "business error":
            attempt.refusal = BusinessError("SWEEP", "a business error from the sweep")
        outcome = inner(attempt)
        return Outcome(_Crash(), [], ran=False) if kind == "crash" and runs == 1 else outcome


class _Crash(Move):
    event = None

    def apply(self, changes: Changes, token: Token, outcome: Outcome) -> None:
        reclaim(changes, token, alone=True)


def _drive(
    odf: Odf,
    rows: Mapping[str, list[Mapping[str, Any]]],
    answer: Callable[[ManualTaskInfo], Any] | None,
    wait: Duration,
    looped: threading.Event,
) -> None:
    for process, given in rows.items():
        odf.submit(process, given)
    while not looped.is_set():
        with suppress(ProcessStopped):
            odf.run_until_idle(wait, stop=looped)
        replies = ((task, answer(task)) for task in odf.tasks()) if answer else ()
        task, reply = next((pair for pair in replies if pair[1] is not None), (None, None))
        if task is None:
            return
        odf.complete(task.id, reply, by="sweep")


def _endings(odf: Odf) -> dict[str, int]:
    stopped = {name for name, process in odf.status().processes.items() if process.state == "stopped"}
    last = {record.transaction: record for record in odf.records()}
    endings = Counter[str]()
    for record in last.values():
        place = record.positions[0] if record.positions else None
        ending = f"{record.state} at {place.step}" if place else str(record.status)
        ending += f" for {place.waits_for}" if place and place.waits_for else ""
        endings[ending + (" (process stopped)" if place and record.process in stopped else "")] += 1
    return dict(endings)


def _problems(odf: Odf, check: Callable[[Odf], None] | None) -> Iterable[str]:
    yield from {f"stranded in the status {one.status}": None for one in odf.transactions(stranded=True)}
    with odf.get(Engine).database.read() as link:
        if link.value(f"SELECT 1 FROM {{token}} WHERE role = {EXEMPT} AND state = {FAILED}"):
            return  # an undo or an error handler that always fails ends as an open error, and can do no better
        left = link.column(_LEFT_UNDONE)
    if left:
        yield f"not undone, and nobody is asked: {', '.join(left)}"
    try:
        if check:
            check(odf)
    except AssertionError as failed:
        yield f"check failed: {failed}"


_LEFT_UNDONE = """
    SELECT DISTINCT node FROM {undo} WHERE scope <> 'mark'
    AND root_id IN (SELECT root_id FROM {error} WHERE resolution IS NULL)
    AND root_id NOT IN (SELECT root_id FROM {manual} WHERE state = 'open') ORDER BY node"""
