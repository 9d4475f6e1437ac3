"""The commits that a worker makes besides running steps: timers, dead workers and standing tokens."""

from odf.engine.changes import RECHECK, Changes
from odf.engine.rows import STANDING, WAITING, Cell
from odf.engine.settling import reclaim

LANE_BITS = 16
"""A token's owner is its worker's id, followed by this many bits for the lane."""
_BURST = 256


def fire_timers(changes: Changes) -> None:
    for token in changes.tokens("t.due <= ?", changes.now, tail=f"ORDER BY t.due LIMIT {_BURST} {{skip_locked}}"):
        if token.state == WAITING and token.due is not None and token.due <= changes.now:
            changes.wake(token)
    for name in changes.link.column(
        f"SELECT name FROM {{cell}} WHERE due <= ? ORDER BY due LIMIT {_BURST}", changes.now
    ):
        cell = changes.cell(name)
        if cell.due is not None and cell.due <= changes.now:
            cell.due = None
            changes.engine.alarms.get(name.partition(":")[0], wake_parked)(changes, cell)


def wake_parked(changes: Changes, cell: Cell, everyone: bool = False) -> None:
    """Let one parked token try its gate again, or all of them, a burst at a time."""
    if changes.signal(cell.name, _BURST if everyone else 1) == (_BURST if everyone else 1):
        cell.due, changes.timed = changes.now + (0 if everyone else RECHECK), True


def bury(changes: Changes, worker: int) -> None:
    """Take back what a dead worker held."""
    changes.link.run("DELETE FROM {worker} WHERE id = ?", worker)
    tokens = changes.tokens("t.owner >= ? AND t.owner < ?", worker << LANE_BITS, (worker + 1) << LANE_BITS, tail="")
    for token in tokens:
        reclaim(changes, token, alone=len(tokens) == 1)


def post_standing(changes: Changes) -> None:
    """See that each standing node of today's processes has its one token, and no other has."""
    cell, graphs = changes.cell("standing"), changes.engine.catalog.graphs
    wanted = {f"{graph.name}/{node}": (graph, node) for graph in graphs.values() for node in graph.standing}
    for name in cell.value.keys() - wanted.keys():
        if token := changes.token(cell.value.pop(name)):
            changes.cancel(token)
    for name, (graph, node) in wanted.items():
        token = changes.token(cell.value[name]) if name in cell.value else None
        if token is None:
            txn = changes.start_transaction("IN_PROGRESS", standing=True)
            cell.value[name] = changes.start_record(txn, graph, "{}", node, STANDING).id
            continue
        token.record.definition = graph.hash
        changes.save(token.record)
        if token.state == WAITING:
            graph.nodes[node].rouse(changes, token)
