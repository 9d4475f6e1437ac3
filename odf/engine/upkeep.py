"""The commits that a worker makes besides running steps: timers, dead workers and standing tokens."""

from odf.engine.changes import BURST, Changes
from odf.engine.rows import STANDING, WAITING
from odf.engine.settling import reclaim

LANE_BITS = 16
"""A token's owner is its worker's id, followed by this many bits for the lane."""


def fire_timers(changes: Changes) -> None:
    for token in changes.tokens("t.due <= ?", changes.now, tail=f"ORDER BY t.due LIMIT {BURST} {{skip_locked}}"):
        if token.state == WAITING and token.due is not None and token.due <= changes.now:
            changes.wake(token)
    for name in changes.link.column(
        f"SELECT name FROM {{cell}} WHERE due <= ? ORDER BY due LIMIT {BURST}", changes.now
    ):
        cell = changes.cell(name)
        if cell.due is not None and cell.due <= changes.now:
            cell.due = None
            changes.engine.alarms[name.partition(":")[0]](changes, cell)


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
        changes.redefine(token, graph)
        if token.state == WAITING:
            graph.nodes[node].rouse(changes, token)
