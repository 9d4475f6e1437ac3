"""The commits that a worker makes besides steps and timers: for dead workers, and for standing tokens."""

from collections import Counter

from odf.engine.commit.changes import Changes
from odf.engine.commit.mishaps import reclaim
from odf.engine.commit.rows import STANDING, WAITING
from odf.engine.commit.settling import Mishaps
from odf.engine.family import stopping

STANDING_CELL = "standing"
SLOT_BITS = 16
"""A token's owner is its worker's id, followed by this many bits for the slot."""


def owners_of(worker: int) -> tuple[int, int]:
    """The first of its owners, and the one after its last."""
    return worker << SLOT_BITS, (worker + 1) << SLOT_BITS


def bury(changes: Changes, worker: int) -> None:
    """Take back what a dead worker held. Those that were lost before may run only half as many at once."""
    changes.link.run("DELETE FROM {worker} WHERE id = ?", worker)
    tokens = changes.tokens("t.owner >= ? AND t.owner < ?", *owners_of(worker), tail="")
    suspects = [(token, token.data[Mishaps]) for token in tokens if Mishaps in token.data and token.data[Mishaps].lost]
    blamed = {token.id for token, mishaps in suspects if mishaps.crowd == 1}
    together = Counter(token.process for token, _ in suspects)
    for token, mishaps in suspects:
        mishaps.crowd = max(1, min(together[token.process], mishaps.crowd or len(tokens)) // 2)
    for token in tokens:
        if token.owner:
            reclaim(changes, token, len(tokens) == 1 or token.id in blamed)
    changes.query("DELETE FROM {abandoned} WHERE owner >= ? AND owner < ?", *owners_of(worker))


def standing_tokens(changes: Changes) -> list[int]:
    """The ids of the tokens that poll or keep time."""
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
