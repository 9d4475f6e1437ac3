"""Starting over. Seeds stay as they were, so each step finds its effect again: done, undone or in doubt."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import orjson

from odf.core import UsageError, values
from odf.engine.commit import seeds, views
from odf.engine.commit.rows import Locals, Token, Txn
from odf.engine.commit.state import Lifetime, Piece
from odf.engine.family import effects, kin, lifecycle, names, stopping, succession, undo_log
from odf.engine.family.children import Entry
from odf.engine.family.effects import Kind, Revisits, Stage
from odf.engine.family.undo_log import Rewind, Undo
from odf.engine.seams import Refused, Sequel

if TYPE_CHECKING:
    from odf.engine.commit.changes import Changes
    from odf.engine.definition.graph import Graph

TAKEN = "input.taken"
"""The history line that has a record's variables after a monitor has taken its input."""
_FIRST_INPUT = f"""
    SELECT detail FROM {{history}} WHERE record_id = ? AND kind IN ('record.started', '{TAKEN}') ORDER BY id DESC"""
_OWN_LAST = (
    "SELECT variables FROM {record} WHERE txn_id = ? AND process <> ? AND caller IS NULL ORDER BY id DESC LIMIT 1"
)


@dataclass(slots=True)
class Passes(Piece):
    """How often a transaction has come back to each process, the latest last. Those in `again` repeat their last."""

    stored_as = "passes"
    turns: dict[str, int] = field(default_factory=dict)
    again: list[str] = field(default_factory=list)


def next_seed(changes: "Changes", txn: Txn, process: str, source: Token | None = None) -> str:
    """The seed for the transaction's next record in a process. `source` is a token of it, which may save a query."""
    passes = _passes(changes, txn, source)
    passes.turns[process] = passes.turns.pop(process, -1) + (process not in passes.again)
    passes.again = [name for name in passes.again if name != process]
    changes.save(txn)
    return last_seed(txn, process)


def last_seed(txn: Txn, process: str) -> str:
    turn = txn.data[Passes].turns.get(process) if Passes in txn.data else 0
    return seeds.derive(txn.seed, process, turn) if turn else txn.seed


def _passes(changes: "Changes", txn: Txn, source: Token | None = None) -> Passes:
    if Passes not in txn.data:
        is_first = source is not None and source.record_id == txn.id
        sql = "SELECT process FROM {record} WHERE id = ?"
        txn.data.put(Passes({source.process if source and is_first else changes.query(sql, txn.id)[0][0]: 0}))
    return txn.data[Passes]


def repeat_passes(changes: "Changes", txn: Txn, after: str | None = None, but: str | None = None) -> None:
    """The processes that the transaction has been through, or those since `after`, are to be gone through again."""
    passes = _passes(changes, txn)
    passed = list(passes.turns)
    passes.again = [name for name in passed[passed.index(after) + 1 if after in passed else 0 :] if name != but]
    txn.data.need(Revisits)
    changes.save(txn)


def beginning(changes: "Changes", txn: Txn, record: int, graph: "Graph") -> tuple[str | None, str]:
    """The step and the variables that the record began with. An input that was taken is not taken again."""
    entry = txn.data[Entry].step if Entry in txn.data and record == txn.id else None
    return entry if entry in graph.nodes else graph.start, changes.link.value(_FIRST_INPUT, record)


@dataclass(slots=True)
class Return(Sequel):
    """Brings a main token to the step `at` of a definition, or else back to `start` or to where its record began."""

    stored_as = "return"
    needs_node = False
    start: Undo | None = None
    at: tuple[str, str] | None = None
    corrected: values.Variables = field(default_factory=dict)
    due: float | None = None

    def follow(self, changes: "Changes", token: Token) -> None:
        views.merge(changes, token)
        if self.at:
            graph = changes.engine.catalog.by_hash[self.at[0]]
            children = token.data.pop(kin.Children) if graph.nodes[self.at[1]].kind == "join" else None
            _repeat_turns_from(changes, token, graph.after(self.at[1]))
            relocate(changes, token, graph, self.at[1], None)
            if children:
                token.data.put(children)  # a renamed join still has its children
        elif self.start:
            _return_to(changes, token, self.start)
        else:
            start_over(changes, token)
        _go_on(changes, token, self.corrected, self.due)


def _repeat_turns_from(changes: "Changes", token: Token, ahead: set[str]) -> None:
    """A record that is called in a loop is moved. Only the steps that it comes to again are still in this turn."""
    sql = "SELECT id, node FROM {effect} WHERE top_id = ? AND record_id = ? AND passed = 1"
    for number, node in changes.query(sql, kin.top_of(token.record.txn), token.record_id):
        if node.partition(">")[0] in ahead:
            changes.update("effect", number, passed=0)


def go_back(changes: "Changes", token: Token, way: Return) -> None:
    """All else in the token's record is stopped first."""
    stopping.stop_below(changes, kin.main_of(changes, token), way, "retried")


def rewind(
    changes: "Changes", token: Token, corrected: values.Variables | None = None, due: float | None = None
) -> None:
    """Make the token ready: at its step or, if steps were undone, at the first of them, with the input that it got."""
    undone = token.data.pop(Rewind)
    if not undone or not (undone.start or undone.cut):
        changes.ready(token)
        _go_on(changes, token, corrected or {}, due)
        return
    start, scope = undone.start, undo_log.open_scope(changes, kin.main_of(changes, token))
    go_back(
        changes,
        token,
        Return(scope if scope and (not start or scope.id < start.id) else start, None, corrected or {}, due),
    )


def reopen(changes: "Changes", token: Token) -> None:
    """Begin again all that the token's record has done below its main token."""
    go_back(changes, token, Return(undo_log.open_scope(changes, kin.main_of(changes, token))))


def _go_on(changes: "Changes", token: Token, corrected: values.Variables, due: float | None) -> None:
    if corrected:
        changes.set_variables(token.record, corrected)
        views.correct(changes, token, corrected)
        if Locals in token.data:
            token.data.put(Locals(token.locals | {key: corrected[key] for key in corrected.keys() & token.locals}))
    if due is not None:
        changes.delay(token, due, "retry")


def _return_to(changes: "Changes", token: Token, start: Undo) -> None:
    txn, graph, status = token.record.txn, changes.engine.catalog.by_hash[start.definition], start.status
    node, variables, seed, since = effects.origin(graph.nodes[start.node]).id, start.input, start.seed, start.id
    if undo_log.is_enclosed(changes, start, token):  # in a scope that left no mark, so its process begins anew
        since = start.anchor if start.anchor and token.parent_id is None else token.record_id
        [(definition,)] = changes.query("SELECT definition FROM {record} WHERE id = ?", since)
        graph = changes.engine.catalog.by_hash[definition]
        entry, variables = beginning(changes, txn, since, graph)
        node, seed = entry or node, last_seed(txn, graph.name) if token.parent_id is None else token.seed
    if graph.name != token.process:
        repeat_passes(changes, txn, after=graph.name)
        lifecycle.set_status(changes, txn, status)  # else that process's finalizer would pass it over
    if (row := token.data.get(kin.Row)) and row.mark >= start.id:
        token.data.pop(kin.Row)
    token.data = token.data.without(Lifetime.BRANCH, but=kin.Row)
    token.seed, token.record.variables = seed, variables
    relocate(changes, token, graph, node, since)


def start_over(changes: "Changes", token: Token) -> None:
    """Bring a main token with nothing below it to where its record began."""
    record, graph = token.record, changes.graph(token)
    entry, variables = beginning(changes, record.txn, record.id, graph)
    row = token.data.pop(kin.Row)
    token.data = token.data.without(Lifetime.BRANCH)
    token.seed, record.variables = row.seed if row else token.seed, variables
    relocate(changes, token, graph, entry, 0)


def relocate(changes: "Changes", token: Token, graph: "Graph", node: str | None, since: int | None) -> None:
    """Bring a main token to a node of any definition. Loops make their turns again from the effect `since`, if any."""
    txn = token.record.txn
    revisits = txn.data.need(Revisits)
    if token.process != graph.name:
        revisits.left[token.process] = token.record.definition
    changes.save(txn)
    changes.save(token.record)
    if since is not None:
        records = [number for number in records_in_reach(changes, token) if since or number >= token.record_id]
        sql = "UPDATE {effect} SET passed = 0 WHERE top_id = ? AND coalesce(passed_at, id) >= ? AND record_id {in}"
        changes.query(sql, kin.top_of(txn), since, records)
    if changes.graph(token).name == graph.name:
        names.follow(changes, txn, changes.graph(token), graph)
    changes.redefine(token, graph)
    changes.move(token, node)


def records_in_reach(changes: "Changes", token: Token) -> list[int]:
    """Those whose steps may run again when this token's record starts over."""
    if kin.is_apart(changes, token):
        return kin.records_under(changes, token, independent=True)
    return [token.record_id, *kin.records_of(changes, kin.members(changes, token.record.txn))]


def requeued_with(changes: "Changes", txn: Txn, handler: int, process: str, for_part: bool) -> str | None:
    """The variables that error handling sends a transaction on with, where those of the failed step won't do.

    They won't for a loop, whose turns must begin again, nor `for_part`: for a child, a row or a called process. Then
    it gets those that the process first began with, or else its own last, and what the handling has changed.
    """
    graphs = changes.engine.catalog.graphs
    [(handling, after)] = changes.query("SELECT process, variables FROM {record} WHERE id = ?", handler)
    again = [graphs[name] for name in _passes(changes, txn).again if name in graphs]
    loops = any(_may_loop(one, one.nodes) for one in again if one.format == "python")
    if graphs[process] in again and (loops or for_part):
        [(first,)] = changes.query("SELECT min(id) FROM {record} WHERE txn_id = ? AND process = ?", txn.id, process)
        sql = "UPDATE {effect} SET passed = 0 WHERE top_id = ? AND record_id {in} AND record_id >= ?"
        changes.query(sql, kin.top_of(txn), kin.records_of(changes, kin.members(changes, txn)), first)
        began = changes.link.value(_FIRST_INPUT, first)
    elif for_part:
        [(began,)] = changes.query(_OWN_LAST, txn.id, handling)
    else:
        return None
    before = orjson.loads(changes.link.value(_FIRST_INPUT, handler))
    changed = {name: value for name, value in orjson.loads(after).items() if before.get(name, ...) != value}
    return values.merge(began, changed)


def _may_loop(graph: "Graph", nodes: Iterable[str]) -> bool:
    return any(graph.nodes[id].looped or graph.nodes[id].kind == "call" for id in nodes)


def would_loop_again(changes: "Changes", txn: Txn, records: list[int], graph: "Graph", step: str) -> bool:
    """Whether a loop may lie ahead of the step, and these records have made turns already."""
    sql = "SELECT 1 FROM {effect} WHERE top_id = ? AND record_id {in} AND passed = 1 AND substr(seed, 1, 1) = ? LIMIT 1"
    return _may_loop(graph, graph.after(step)) and bool(changes.query(sql, kin.top_of(txn), records, seeds.LOOPED))


def has_fanned_out(changes: "Changes", txn: Txn, process: str) -> bool:
    sql = "SELECT 1 FROM {effect} e JOIN {record} r ON r.id = e.record_id WHERE top_id = ? AND kind = ? AND process = ?"
    return bool(changes.query(f"{sql} AND e.txn_id = ? LIMIT 1", kin.top_of(txn), Kind.ROWS.value, process, txn.id))


def entry_today(old: "Graph", entry: str | None, today: "Graph") -> str | None:
    """Where a record that began at `entry` would begin today, with any steps that were added before that one."""
    if old is today or entry == old.start:
        return entry if old is today else today.start
    exits = [(id, place) for id in old.own_steps() for place, one in enumerate(old.next[id]) if one == entry]
    successors = old.successors_in(today)
    for id, place in exits:
        if old.nodes[id].kind in ("split", "take") and id in successors:
            return today.next[successors[id]][place]
    if entry not in successors:
        raise Refused(f"it began at '{entry}', which is gone")
    return successors[entry]


def first_undone(changes: "Changes", txn: Txn) -> set[int]:
    """The transaction's own records in which, or below which, an effect was undone."""
    family = {member.id: member for member in kin.members(changes, txn)}
    sql = "SELECT DISTINCT txn_id, coalesce(anchor, record_id) FROM {effect} WHERE top_id = ? AND stage = ?"
    records = set()
    for number, record in changes.query(sql, kin.top_of(txn), Stage.UNDONE.value):
        while number in family and number != txn.id:
            child = family[number]
            number, record = child.parent_id, child.data[kin.SplitFrom].parent_record
        records |= {record} if number == txn.id else set()
    return records


def require_recoverable(changes: "Changes", txn: Txn) -> None:
    _lock_parents(changes, txn)
    if reason := succession.why_not_recoverable(changes.link, changes.engine.ids, txn.id):
        raise UsageError(reason)


def is_superseded(changes: "Changes", txn: Txn) -> bool:
    """Whether another transaction has this child's row by now. The answer holds until the commit."""
    if not txn.parent_id:
        return False
    _lock_parents(changes, txn)
    return succession.is_superseded(changes.link, txn.id)


def _lock_parents(changes: "Changes", txn: Txn) -> None:
    """It also writes this commit's changes so far, so that the link sees them."""
    while txn.parent_id:
        txn = changes.txn(txn.parent_id)
    changes.flush()


def succeed(changes: "Changes", old: Txn, process: str, status: str) -> Txn:
    """A new transaction that goes on with an aborted one's business, and so with its effects, from this process."""
    passes, family = _passes(changes, old), [member.id for member in kin.members(changes, old)]
    changes.flush()  # the new transaction must not be written before its first record, which shares its id
    new = changes.start_transaction(status, old.reference, seed=old.seed)
    new.batch_id = old.batch_id
    changes.link.run("UPDATE {batch} SET size = size + 1 WHERE id = ?", old.batch_id or 0)
    if known := old.data.get(names.FirstNames):
        new.data.put(known)
    old.data.put(kin.Recovered(new.id))
    changes.save(old)
    new.data.put(replace(passes, turns=dict(passes.turns)))
    new.data.put(Revisits.after([old], [*(old.data.get(Revisits) or Revisits()).earlier, old.id]))
    repeat_passes(changes, new, after=process)
    sql = "UPDATE {effect} SET top_id = ?, passed = 0, undoable = 0 WHERE top_id = ?"
    if old.parent_id is None:
        changes.link.run(sql, new.id, old.id)
    else:
        changes.link.run(f"{sql} AND txn_id {{in}}", new.id, kin.top_of(old), family)
    return new
