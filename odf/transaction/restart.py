"""Starting a transaction's process over: in place, or as a new transaction after an abort."""

from dataclasses import dataclass

from odf.core import UsageError
from odf.engine import Changes, Graph, Move, Outcome, Token, Txn, families

_FIRST_INPUT = "SELECT detail FROM {history} WHERE record_id = ? AND kind = 'record.started'"


@dataclass(frozen=True)
class Watches:
    """Kept on a process's first node: the status that starts it, or `None` if errors do."""

    status: str | None


def _watches(graph: Graph) -> Watches | None:
    watches: Watches | None = graph.nodes[graph.start].parts.get(Watches) if graph.start else None
    return watches


def _beginning(changes: Changes, txn: Txn, record: int, graph: Graph, current: str) -> tuple[str | None, str]:
    """The step and the variables that the record began with. An input that was taken is not taken again."""
    entry = txn.data.get("entry", graph.start) if record == txn.id else graph.start
    taken = record == txn.id and "entry" in txn.data and "input_key" in txn.data
    return entry, current if taken else changes.link.value(_FIRST_INPUT, record) or current


class SendBack(Move):
    def apply(self, changes: Changes, token: Token, outcome: Outcome) -> None:
        record, graph, main = token.record, changes.graph(token), changes.token(token.record_id)
        assert main
        txn = record.txn
        txn.data["sent_back"] = txn.data.get("sent_back", 0) + 1
        changes.save(txn)
        changes.log("record.sent_back", token, times=txn.data["sent_back"])
        entry, record.variables = _beginning(changes, txn, record.id, graph, record.variables)
        watches = _watches(graph)
        if watches and watches.status and entry == graph.start and families.set_status(changes, txn, watches.status):
            changes.log("status.changed", token, status=watches.status)
        changes.release(main, "retried")
        changes.relocate(main, graph, entry)


def recover(changes: Changes, number: int) -> int:
    """Start a new transaction, with the aborted one's entities, in the process where that one ended."""
    old, public = changes.txn(number), changes.engine.ids.public
    if old.status != "ABORTED":
        raise UsageError(f"only an aborted transaction can be recovered, and this one is {old.status}")
    if "successor" in old.data:
        raise UsageError(f"this transaction was already recovered, as {public(old.data['successor'])}")
    if old.data.get("forget"):
        raise UsageError("this transaction was forgotten, and its entities are deleted; submit its input again")
    record, graph, variables = _last_business_record(changes, old)
    entry, variables = _beginning(changes, old, record, graph, variables)
    today = changes.engine.catalog.get(graph.name)
    graph, entry = (today, today.start) if entry == graph.start else (graph, entry)
    watches = _watches(graph)
    status = watches.status if watches and watches.status and entry == graph.start else "IN_PROGRESS"
    new = changes.start_transaction(status, old.reference)
    new.data = {key: old.data[key] for key in ("input_key", "entry") if key in old.data and record == old.id}
    old.data["successor"] = new.id
    changes.save(old)
    token = changes.start_record(new, graph, variables, entry)
    changes.log("operator.recover", token, aborted=public(old.id))
    for listener in changes.engine.listeners:
        listener.recovered(changes, old, new)
    return new.id


def _last_business_record(changes: Changes, txn: Txn) -> tuple[int, Graph, str]:
    rows = changes.link.all("SELECT id, definition, variables FROM {record} WHERE txn_id = ? ORDER BY id", txn.id)
    records = [(number, changes.engine.catalog.by_hash[digest], variables) for number, digest, variables in rows]
    records = [one for one in records if _watches(one[1]) != Watches(None)] or records
    return next(one for one in records if one[1].name == records[-1][1].name)
