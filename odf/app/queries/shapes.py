"""How records flow: a process's shape, what stands at each step, and throughput over time."""

from collections import Counter, defaultdict
from datetime import datetime

from pydantic import BaseModel

from odf.app.models import Interval, RecordState, Shape, ShapeStep
from odf.app.queries.lookup import NotFound
from odf.app.queries.selection import BY_RECORD, RECORD_COUNT, STATES, known_process
from odf.app.queries.sql import select
from odf.core import UsageError
from odf.core.clock import moment
from odf.engine import FAILED, HELD, STANDING, UNDO, WAITING, Engine

MAX_INTERVALS = 10_000
_AT_STEPS = f"""
    SELECT node, state, {RECORD_COUNT} FROM (
        SELECT node, CASE WHEN state = {HELD} THEN {WAITING} ELSE state END AS state, {BY_RECORD} AS whose,
               count(*) AS tokens
        FROM {{token}} WHERE process || '' = ? AND (role <> {STANDING} OR state = {FAILED}) GROUP BY 1, 2, 3
    ) places GROUP BY 1, 2"""


def shape(engine: Engine, process: str, definition: str | None) -> Shape:
    catalog = engine.catalog
    if definition is None and known_process(engine, process) in catalog.graphs:
        graph = catalog.graphs[process]
    else:
        stored = [row[0] for row in select(engine, "SELECT hash FROM {definition} WHERE process = ?", process)]
        if not stored or definition not in (None, *stored):
            raise NotFound(f"process '{process}' has no definition '{definition}'")
        graph = catalog.by_hash[definition or stored[-1]]
    steps = [
        ShapeStep(id=node.id, name=node.name, kind=node.kind, next=list(graph.next.get(node.id, ())))
        for node in graph.nodes.values()
        if node.id != UNDO
    ]
    return Shape(
        process=process, definition=graph.hash, format=graph.format, start=graph.start, steps=steps,
        source=graph.source,
    )  # fmt: skip


def input_model(engine: Engine, process: str) -> type[BaseModel] | None:
    graph = engine.catalog.graphs.get(process)
    return graph.input if graph else None


def count_at_steps(engine: Engine, process: str) -> dict[str, dict[RecordState, int]]:
    counts = defaultdict[str, Counter[RecordState]](Counter)
    for step, state, amount in select(engine, _AT_STEPS, known_process(engine, process)):
        counts[step][STATES[state]] += int(amount)
    return {step: dict(states) for step, states in counts.items()}


def throughput(engine: Engine, since: datetime, minutes: int, process: str | None) -> list[Interval]:
    first, last = int(since.timestamp() // 60), int(engine.clock.time() // 60)
    if minutes < 1 or last - first > MAX_INTERVALS * minutes:
        raise UsageError(f"ask for at most {MAX_INTERVALS:,} intervals, of a minute or more each")
    sql = """
        SELECT (minute - ?) / ?, kind, sum(amount) FROM {tally}
        WHERE minute >= ? AND kind IN ('completed', 'aborted', 'failed') AND name {in} GROUP BY 1, 2"""
    names = [known_process(engine, process)] if process else engine.catalog.names
    amounts = Counter({row[:2]: int(row[2]) for row in select(engine, sql, first, minutes, max(first, 1), names)})
    return [
        Interval(
            start=moment(minute * 60), completed=amounts[place, "completed"], aborted=amounts[place, "aborted"],
            failed=amounts[place, "failed"],
        )
        for place, minute in enumerate(range(first, last + 1, minutes))
    ]  # fmt: skip
