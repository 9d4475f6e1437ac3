"""Starting a transaction's process over: in place, or as a new transaction after an abort."""

from dataclasses import dataclass

from odf.core import UsageError
from odf.engine import Changes, Graph, Move, Outcome, Token, Txn, families

TAKEN = "input.taken"
_FIRST_INPUT = f"""
    SELECT detail FROM {{history}} WHERE record_id = ? AND kind IN ('record.started', '{TAKEN}') ORDER BY id DESC"""


@dataclass(frozen=True)
class Watches:
    """Kept on a process's first node: the status that starts it, or `None` if errors do."""

    status: str | None


def _watches(graph: Graph) -> Watches | None:
    watches: Watches | None = graph.nodes[graph.start].parts.get(Watches) if graph.start else None
    return watches


def _beginning(changes: Changes, txn: Txn, record: int, graph: Graph) -> tuple[str | None, str]:
    """The step and the variables that the record began with. An input that was taken is not taken again."""
    entry = txn.data.get("entry") if record == txn.id else None
    return entry if entry in graph.nodes else graph.start, changes.link.value(_FIRST_INPUT, record)


class SendBack(Move):
    def apply(self, changes: Changes, token: Token, outcome: Outcome) -> None:
        txn = token.record.txn
        txn.data["sent_back"] = txn.data.get("sent_back", 0) + 1
        changes.save(txn)
        changes.log("record.sent_back", token, times=txn.data["sent_back"])
        if token.process in txn.data.get("fanned_out", ()):
            changes.ready(token)  # starting over would make every other row a second time
        else:
            _start_over(changes, token)


def _start_over(changes: Changes, token: Token) -> None:
    record, graph, main = token.record, changes.graph(token), changes.token(token.record_id)
    assert main
    entry, record.variables = _beginning(changes, record.txn, record.id, graph)
    status = _watched(graph, entry)
    if status and "before" not in record.txn.data and families.set_status(changes, record.txn, status):
        changes.log("status.changed", token, status=status)
    changes.release(main, "retried")
    changes.relocate(main, graph, entry)


def _watched(graph: Graph, entry: str | None) -> str | None:
    """The status that a transaction has when it enters here, if a monitor says so."""
    watches = _watches(graph)
    return watches.status if watches and entry == graph.start else None


def recover(changes: Changes, number: int) -> int:
    """Start a new transaction, with the aborted one's entities, in the process where that one ended."""
    old = changes.txn(number)
    _require_recoverable(changes, old)
    record, graph = _last_business_record(changes, old)
    entry, variables = _beginning(changes, old, record, graph)
    if entry == graph.start:
        graph = changes.engine.catalog.get(graph.name)
        entry = graph.start
    new = changes.start_transaction(_watched(graph, entry) or "IN_PROGRESS", old.reference)
    new.data = {key: old.data[key] for key in ("input_key", "entry") if key in old.data and record == old.id}
    old.data["successor"] = new.id
    changes.save(old)
    token = changes.start_record(new, graph, variables, entry)
    changes.log("operator.recover", token, aborted=changes.engine.ids.public(old.id))
    for listener in changes.engine.listeners:
        listener.recovered(changes, old, new)
    return new.id


def _require_recoverable(changes: Changes, txn: Txn) -> None:
    if txn.status != "ABORTED":
        raise UsageError(f"only an aborted transaction can be recovered, and this one is {txn.status}")
    if successor := txn.data.get("successor"):
        raise UsageError(f"this transaction was already recovered, as {changes.engine.ids.public(successor)}")
    if txn.data.get("forget"):
        raise UsageError("this transaction was forgotten, and its entities are deleted; submit its input again")


def _last_business_record(changes: Changes, txn: Txn) -> tuple[int, Graph]:
    """The first record in the last process that the transaction reached, error handling aside."""
    rows = changes.link.all("SELECT id, definition FROM {record} WHERE txn_id = ? ORDER BY id", txn.id)
    records = [(number, changes.engine.catalog.by_hash[digest]) for number, digest in rows]
    records = [(number, graph) for number, graph in records if _watches(graph) != Watches(None)] or records
    last = records[-1][1].name
    return next((number, graph) for number, graph in records if graph.name == last)
