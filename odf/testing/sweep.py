"""Fails each step of a use case in turn, in the simulator, and reports what became of the records and their effects."""

import tempfile
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from odf.app import ManualTaskInfo, Odf
from odf.core import Duration
from odf.core.clock import seconds
from odf.engine import Engine, Shift
from odf.loading.wiring import Recipe
from odf.testing.simulator import Simulation
from odf.testing.strikes import Fault, Striker, kinds_for
from odf.testing.tally import Tally

Bindings = Mapping[Any, Any]
Answer = Callable[[ManualTaskInfo], Mapping[str, Any] | None]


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
    """What `fault_sweep` found. Print it to see where the records ended in each run."""

    cases: list[Case]

    @property
    def problems(self) -> list[Case]:
        """The runs in which something went wrong."""
        return [case for case in self.cases if case.problems]

    def assert_sound(self) -> None:
        """Raise an `AssertionError` if any run had a problem."""
        __tracebackhide__ = True
        if self.problems:
            lines = ["the fault sweep found problems:", *map(str, self.problems)]
            if any(one.startswith("not undone") for case in self.cases for one in case.problems):
                lines.append("For what is not undone, add Escalate() or Compensate() to the failed step's recovery.")
            raise AssertionError("\n".join(lines))

    def __str__(self) -> str:
        return "\n".join(map(str, self.cases))


def fault_sweep(
    usecase: str | Path,
    records: Mapping[str, Iterable[Mapping[str, Any]]] | None = None,
    *,
    bindings: Bindings | Callable[[], Bindings] | None = None,
    answer: Answer | None = None,
    check: Callable[[Odf], None] | None = None,
    wait: Duration = 7 * 86_400,
    **settings: Any,
) -> SweepReport:
    """Test a use case's error handling, by making each step fail in each way.

    It runs `records`, given by process, once for each fault in each step that they reach, on a new database each time.
    Fallbacks, handlers and undos are struck too. Give `bindings` as a function for fresh fakes in each run. `answer`
    answers manual tasks, or leaves them with `None`. An assertion that fails in `check` is a problem of that run.
    """
    rows = {process: list(given) for process, given in (records or {}).items()}
    cases, known, pending = [], set[str](), deque[tuple[Fault, ...]]([()])
    while pending:
        faults = pending.popleft()
        fakes = bindings() if callable(bindings) else bindings
        with tempfile.TemporaryDirectory() as folder, Simulation() as simulation:
            own = {"dataDir": folder, "databaseUrl": "sqlite:///sweep.db"}
            odf = simulation.open(Recipe(usecase, settings | own, fakes or {}, test_folder=Path(folder)))
            striker = Striker(faults, simulation, odf, tally := Tally(odf))
            odf.get(Engine).interceptors.insert(0, striker)
            for process, given in rows.items():
                odf.submit(process, given)
            _drive(simulation, odf, striker, answer, seconds(wait))
            problems = [*striker.problems, *tally.problems(), *_problems(odf, tally, check)]
            cases.append(Case(faults, _endings(odf), problems))
        new = {step: node for step, node in striker.reached.items() if step not in known}
        known.update(new)
        pending += [(*faults, Fault(step, kind)) for step, node in new.items() for kind in kinds_for(step, node)]
    return SweepReport(cases)


def _drive(simulation: Simulation, odf: Odf, striker: Striker, answer: Answer | None, wait: float) -> None:
    graphs = odf.get(Engine).catalog.graphs.values()
    shift = Shift(wait, queues=sorted({node.queue for graph in graphs for node in graph.nodes.values()}))
    while not striker.problems:
        host = simulation.start_worker(odf, shift)
        simulation.run(until=lambda: bool(striker.problems or not simulation.working))
        if not host.alive:
            continue
        replies = ((task, answer(task)) for task in odf.tasks()) if answer else ()
        task, reply = next((pair for pair in replies if pair[1] is not None), (None, None))
        if task is None:
            return
        odf.complete(task.id, reply, by=task.assignee or f"sweep {task.id[:8]}")  # four eyes take two people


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


def _problems(odf: Odf, tally: Tally, check: Callable[[Odf], None] | None) -> Iterator[str]:
    yield from {f"stranded in the status {one.status}": None for one in odf.transactions(stranded=True)}
    if tally.cannot_do_better():
        return
    try:
        if check:
            check(odf)
    except AssertionError as failed:
        yield f"check failed: {failed}"
