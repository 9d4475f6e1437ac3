"""Works out when a record is due: at its submission, and after each attempt, as its variables change."""

from dataclasses import dataclass
from functools import partial

import orjson

from odf.core import BusinessError, values
from odf.engine import (
    STANDING,
    UNDO,
    Attempt,
    Builder,
    Changes,
    Engine,
    Moment,
    Outcome,
    Proceed,
    Runner,
    Token,
    Write,
    deadlines,
    naming,
)
from odf.flow.times import At


class _Due:
    """It stops nothing, so a function that fails only leaves the time unknown."""

    def __init__(self, builder: Builder, time: At) -> None:
        self._time, self._process, self._log, self._has_warned = time, builder.process.name, builder.engine.log, False

    def __call__(self, variables: str) -> Moment | None:
        if not (formula := self._time.formula):
            return self._time.fixed
        try:
            given = formula.of(values.decode(variables))
            return None if given is None else self._time.moment(given)
        except (KeyError, BusinessError):  # a later step may set what it reads
            return None
        except Exception as error:
            if not self._has_warned:
                self._log.warning("The due of process '{}' is unknown for some records: {!r}", self._process, error)
            self._has_warned = True
            return None


def add_due(builder: Builder) -> None:
    if builder.process.due is not None:
        with naming("due"):
            builder.due = _Due(builder, At(builder.process.due, builder.engine.container, is_limit=True))


def follow_dues(engine: Engine) -> None:
    if any(graph.due for graph in engine.catalog.graphs.values()):
        engine.interceptors.insert(0, _after_attempt)
        engine.reviews.append(deadlines.review)


def _after_attempt(inner: Runner, attempt: Attempt) -> Outcome:
    outcome, token = inner(attempt), attempt.token
    graph, move, record = attempt.engine.catalog.graphs.get(token.process), outcome.move, token.record
    if not graph or not graph.due or token.node == UNDO:
        return outcome
    after = orjson.dumps(orjson.loads(attempt.variables) | (move.patch if isinstance(move, Proceed) else {}))
    own = None if token.role == STANDING else graph.due(after.decode())
    rows = {row: moment for row in move.starts() if (moment := graph.due(row))}
    if rows or (own and own.after(record.started) != record.due):
        outcome.writes.append(_SetDue(own, rows))
    return outcome


@dataclass(slots=True)
class _SetDue(Write):
    own: Moment | None
    rows: dict[str, Moment]
    """For the records that the step starts, by their variables."""

    def apply(self, changes: Changes, token: Token) -> None:
        if self.own:
            deadlines.set_due(changes, token.record, self.own)
        if self.rows:
            changes.later.append(partial(self._set_rows, changes, token.process, len(changes.readied)))

    def _set_rows(self, changes: Changes, process: str, since: int) -> None:
        for token in changes.readied[since:]:
            if token.process == process and (moment := self.rows.get(token.record.variables)):
                deadlines.set_due(changes, token.record, moment)
