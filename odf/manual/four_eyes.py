"""The answers that a piece of business has had, and whom they keep from its other manual tasks."""

from collections import defaultdict
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Self

import orjson

from odf.core import TaskVariable, UsageError, bulky
from odf.engine import Changes, Engine, Graph, Node, State, effects, kin, names, unknown
from odf.manual.question import Question
from odf.manual.request import fold
from odf.manual.rows import TaskRow, read_tasks
from odf.store import Link
from odf.store.database import Row

_BELOW = """
    WITH RECURSIVE below (id) AS (
        SELECT id FROM {txn} WHERE parent_id {in}
        UNION ALL SELECT x.id FROM {txn} x JOIN below ON x.parent_id = below.id
    ) SELECT id FROM below"""

# It leaps through a record's tasks from each likeness to the next, and takes the newest of each.
_NEWEST = "SELECT o.id FROM {manual} o WHERE o.likeness > '' AND o.id <> ?"
_FIRST = "ORDER BY o.likeness DESC, o.id DESC LIMIT 1"
_LEAPS = f"""
    WITH RECURSIVE unlike (id) AS (
        SELECT ({_NEWEST} AND o.record_id = p.id {_FIRST}) FROM {{record}} p WHERE p.txn_id {{in}}
        UNION ALL SELECT (
            SELECT ({_NEWEST} AND o.record_id = l.record_id AND o.likeness < l.likeness {_FIRST})
            FROM {{manual}} l WHERE l.id = unlike.id
        ) FROM unlike WHERE unlike.id IS NOT NULL
    )"""
_UNLIKE_IN_EACH = f"m.id IN ({_LEAPS} SELECT id FROM unlike) ORDER BY m.id"
_UNLIKE = f"""m.id IN ({_LEAPS} SELECT max(id) FROM unlike WHERE id IS NOT NULL GROUP BY (
    SELECT l.likeness || p.definition || l.step FROM {{manual}} l JOIN {{record}} p ON p.id = l.record_id
    WHERE l.id = unlike.id
)) ORDER BY m.id"""
_PLACES = "SELECT id, parent_id, data FROM {txn} WHERE id {in}"
_SMALL_FAMILY = 16


@dataclass(frozen=True)
class Family:
    """A transaction, those that it follows, and all above and below it. Its siblings are other business."""

    txns: list[int]
    top: int
    renames: list[dict[str, str]]

    @classmethod
    def of_each(cls, link: Link, txns: list[int]) -> dict[int, Self]:
        rows = {row[0]: row for row in link.all(_PLACES, txns)}
        return {txn: cls.of(link, txn, rows) for txn in list(rows)}

    @classmethod
    def of(cls, link: Link, txn: int, rows: dict[int, Row] | None = None) -> Self:
        """`rows` are the transactions that have been read, and gains those that this reads."""
        rows = {} if rows is None else rows
        txns, renames, number = list[int](), list[dict[str, str]](), txn
        while True:
            if number not in rows:
                [rows[number]] = link.all(_PLACES, [number])
            _, parent, text = rows[number]
            data = State(text)
            earlier = data[effects.Revisits].earlier if effects.Revisits in data else []
            txns += [number, *earlier]
            renames += data[names.FirstNames].by_definition.values() if names.FirstNames in data else ()
            if number == txn and (earlier or kin.HasChildren in data):
                txns += _below(link, txns)
            if parent is None and earlier:  # a row that was recovered is still its parent's business
                parent = link.value("SELECT max(parent_id) FROM {txn} WHERE id {in}", earlier)
            if parent is None:
                return cls(txns, number, renames)
            number = parent

    def lock(self, link: Link) -> None:
        if len(self.txns) > 1:  # independent children don't share their parent's lock
            link.lock_name(f"answers:{self.top}")


def _below(link: Link, txns: list[int]) -> list[int]:
    """All that were split from these, with those that took a row over."""
    found = link.column(_BELOW, txns)
    new = found
    while aborted := link.column("SELECT data FROM {txn} WHERE id {in} AND status = 'ABORTED'", new):
        new = [taken.successor for text in aborted if (taken := State(text).get(kin.Recovered))]
        new += link.column(_BELOW, new)
        found = found + new
    return found


@dataclass(frozen=True)
class _Step:
    """Every name that a task's step has or had, and the steps whose people it refuses.

    One that today's code has lost may be any of today's under another name.
    """

    names: frozenset[str]
    not_by: frozenset[str]
    is_lost: bool

    def refuses(self, other: "_Step") -> bool:
        may_be_any = other.is_lost and self.names.isdisjoint(other.names)
        return bool(self.not_by) and (may_be_any or not self.not_by.isdisjoint(other.names))


@dataclass
class Relatives:
    """The other manual tasks of one's business. Reviews of errors are not among them."""

    engine: Engine
    task: TaskRow
    family: Family
    answered: list[TaskRow]
    """One of each that are alike, since a multi-instance may have thousands. The same goes for `open`."""
    open: list[TaskRow]
    _steps: dict[tuple[str, ...], _Step] = field(default_factory=dict)

    @classmethod
    def of(cls, engine: Engine, link: Link, task: TaskRow, family: Family | None = None) -> Self:
        family = family or Family.of(link, task.txn_id)
        found = [] if task.is_review else read_tasks(link, _UNLIKE, task.id, family.txns, task.id)
        return cls._among(engine, task, family, found)

    @classmethod
    def of_each(cls, engine: Engine, link: Link, tasks: list[TaskRow], families: dict[int, Family]) -> dict[int, Self]:
        """In one query, for those that are open and have a small family. Each may be among its own `open` ones."""
        small = {txn: family for txn, family in families.items() if len(family.txns) <= _SMALL_FAMILY}
        in_txn, txns = defaultdict(list), list({txn for family in small.values() for txn in family.txns})
        for one in read_tasks(link, _UNLIKE_IN_EACH, 0, txns, 0):
            in_txn[one.txn_id].append(one)
        found = {}
        for task in tasks:
            if task.state == "open" and not task.is_review and (family := small.get(task.txn_id)):
                others = sorted((one for txn in family.txns for one in in_txn[txn]), key=attrgetter("id"))
                found[task.id] = cls._among(engine, task, family, others)
        return found

    @classmethod
    def _among(cls, engine: Engine, task: TaskRow, family: Family, found: list[TaskRow]) -> Self:
        others = [one for one in found if _is_related(one, task)]
        answered, still_open = ([one for one in others if one.state == state] for state in ("completed", "open"))
        return cls(engine, task, family, answered, still_open)

    def barred(self, variables: str) -> dict[str, str]:
        """Who may not answer, with the name of the task that they did. The record knows of those that were purged."""
        if self.task.is_review:
            return {}
        found = {fold(one.closed_by or ""): one.name for one in self.answered if self.clashes(one)}
        known, own = {fold(one.closed_by or "") for one in self.answered}, self._step_of(self.task)
        for name, who in answered_by(variables).items():
            step = self._step(self.task.definition, self.task.process, name, name)
            step = _Step(step.names, step.not_by, not _nodes_named(self.engine, name))
            if fold(who) not in known and (own.refuses(step) or step.refuses(own)):
                found[fold(who)] = name
        return found

    def clashes(self, other: TaskRow) -> bool:
        """Whether one person may not answer both. That goes both ways, since either may be answered first."""
        own, theirs = self._step_of(self.task), self._step_of(other)
        return own.refuses(theirs) or theirs.refuses(own)

    def to_bar(self, changes: Changes) -> list[TaskRow]:
        """The open tasks that whoever answers this one may not answer."""
        if not any(map(self.clashes, self.open)):
            return []
        changes.flush()
        found = read_tasks(
            changes.link, "r.txn_id {in} AND m.id <> ? AND state = 'open'", self.family.txns, self.task.id
        )
        return [one for one in found if _is_related(one, self.task) and self.clashes(one)]

    def fields_set(self) -> frozenset[str]:
        return frozenset(name for one in self.answered for name in orjson.loads(one.answer or "{}"))

    def _step_of(self, task: TaskRow) -> _Step:
        key = (task.definition, task.process, task.step, task.name, *task.terms.not_by)
        if key not in self._steps:
            self._steps[key] = self._step(*key)
        return self._steps[key]

    def _step(self, definition: str, process: str, step: str, name: str, *not_by: str) -> _Step:
        catalog, renames = self.engine.catalog, self.family.renames
        firsts = {step, *(known[step] for known in renames if step in known)}
        ids = firsts | {id for known in renames for id, first in known.items() if first in firsts}
        own, today = _manual_nodes(catalog.by_hash[definition]), _manual_nodes(catalog.graphs.get(process))
        called = ids | {name} | {node.name for node in own if node.id in ids}
        successors = [node for node in today if node.id in called or node.name in called]
        nodes = [*(node for node in own if node.id in ids), *successors]
        rules = frozenset(not_by).union(*(node.parts[Question].not_by for node in nodes))
        return _Step(frozenset(called | {node.name for node in nodes}), rules, not successors)


def _is_related(other: TaskRow, task: TaskRow) -> bool:
    return not other.is_review and not _are_other_rows(other, task)


def _are_other_rows(one: TaskRow, other: TaskRow) -> bool:
    mine, theirs = one.terms.row, other.terms.row
    return bool(mine and theirs and mine[0] == theirs[0] and mine[1] != theirs[1])


def answered_by(variables: str) -> dict[str, str]:
    name = str(TaskVariable.ANSWERED_BY)
    found = bulky.only(variables, [name]).get(name) if name in variables else None
    return {name: str(who) for name, who in found.items()} if isinstance(found, dict) else {}


def _manual_nodes(graph: Graph | None) -> list[Node]:
    return [node for node in graph.nodes.values() if Question in node.parts] if graph else []


def _nodes_named(engine: Engine, name: str) -> list[Node]:
    graphs = engine.catalog.graphs.values()
    return [node for graph in graphs for node in _manual_nodes(graph) if name in (node.id, node.name)]


def has_rules(engine: Engine) -> bool:
    return any(node.parts[Question].not_by for graph in engine.catalog.graphs.values() for node in _manual_nodes(graph))


def check_rules(engine: Engine) -> None:
    """A misspelt name in `not_by` would refuse nobody."""
    graphs = engine.catalog.graphs.values()
    for graph in graphs:
        for node in _manual_nodes(graph):
            for name in node.parts[Question].not_by:
                if not _nodes_named(engine, name):
                    known = sorted({other.name for one in graphs for other in _manual_nodes(one)})
                    where = f"process '{graph.name}': manual task '{node.name}'"
                    raise UsageError(f"{where}: not_by: {unknown('manual task', name, known)}")
