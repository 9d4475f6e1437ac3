"""The commits that a worker makes besides steps and timers: for dead workers, and for standing tokens."""

from odf.engine.commit.changes import Changes
from odf.engine.commit.mishaps import reclaim
from odf.engine.commit.rows import STANDING, WAITING, Token
from odf.engine.commit.settling import Mishaps
from odf.engine.family import stopping
from odf.engine.worker.quarantine import SUSPECT

STANDING_CELL = "standing"
LANE_BITS = 16
"""A token's owner is its worker's id, followed by this many bits for the lane."""


def bury(changes: Changes, worker: int) -> None:
    """Take back what a dead worker held."""
    changes.link.run("DELETE FROM {worker} WHERE id = ?", worker)
    owners = (worker << LANE_BITS, (worker + 1) << LANE_BITS)
    tokens = changes.tokens("t.owner >= ? AND t.owner < ?", *owners, tail="")
    for token, blamed in [(token, len(tokens) == 1 or _is_suspect(token)) for token in tokens]:
        if token.owner:
            reclaim(changes, token, blamed)
    changes.query("DELETE FROM {abandoned} WHERE owner >= ? AND owner < ?", *owners)


def _is_suspect(token: Token) -> bool:
    return Mishaps in token.data and token.data[Mishaps].lost >= SUSPECT


def standing_tokens(changes: Changes) -> list[int]:
    return list(changes.peek(STANDING_CELL).values())


def post_standing(changes: Changes) -> None:
    """See that each standing node of today's processes has its one token, and no other has."""
    cell, graphs = changes.cell(STANDING_CELL), changes.engine.catalog.graphs
    wanted = {f"{graph.name}/{node}": (graph, node) for graph in graphs.values() for node in graph.standing}
    for name in cell.value.keys() - wanted.keys():
        if token := changes.token(cell.value.pop(name)):
            stopping.stop(changes, token)
    for name, (graph, node) in wanted.items():
        token = changes.token(cell.value[name]) if name in cell.value else None
        if token is None:
            txn = changes.start_transaction("IN_PROGRESS", standing=True)
            cell.value[name] = changes.start_record(txn, graph, "{}", node, STANDING).id
            continue
        changes.redefine(token, graph)
        if token.state == WAITING:
            graph.nodes[node].rouse(changes, token)
