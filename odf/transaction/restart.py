"""Starting a transaction's process over: in place, or as a new transaction after an abort."""

from dataclasses import dataclass, field

from odf.engine import (
    Changes,
    Covered,
    Graph,
    Move,
    Outcome,
    Piece,
    Sequel,
    Token,
    Txn,
    children,
    kin,
    lifecycle,
    lookups,
    restart,
    stopping,
)


@dataclass(slots=True)
class InputKey(Piece):
    """On a transaction that an input monitor started."""

    stored_as = "input key"
    key: str


@dataclass(slots=True)
class SentBack(Piece):
    """On a transaction: how often it has started over, or each row of it has, by seed."""

    stored_as = "sent back"
    times: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Watches:
    """Kept on a process's first node: the status that starts it, or `None` if errors do."""

    status: str | None


def _watches(graph: Graph) -> Watches | None:
    watches: Watches | None = graph.nodes[graph.start].parts.get(Watches) if graph.start else None
    return watches


def _sender(token: Token) -> str:
    row = token.data.get(kin.Row)
    return token.seed if row and row.has_siblings else ""


def times_sent_back(token: Token) -> int:
    return (token.record.txn.data.get(SentBack) or SentBack()).times.get(_sender(token), 0)


class SendBack(Move):
    def apply(self, changes: Changes, token: Token, outcome: Outcome) -> None:
        txn, main = token.record.txn, changes.token(token.record_id)
        times = txn.data.need(SentBack).times[_sender(token)] = times_sent_back(token) + 1
        changes.save(txn)
        changes.log("record.sent_back", token, times=times)
        assert main
        if _sender(token):
            changes.ready(token)  # starting over would make every other row a second time
        else:
            stopping.stop_below(changes, main, _StartOver(), "retried")


@dataclass(slots=True)
class _StartOver(Sequel):
    stored_as = "start over"
    needs_node = False

    def follow(self, changes: Changes, token: Token) -> None:
        txn = token.record.txn
        restart.start_over(changes, token)
        status = watched(changes.graph(token), token.node)
        if status and Covered not in txn.data and lifecycle.set_status(changes, txn, status):
            changes.log("status.changed", token, status=status)


def watched(graph: Graph, entry: str | None) -> str | None:
    """The status that a transaction has when it enters here, if a monitor says so."""
    watches = _watches(graph)
    return watches.status if watches and entry == graph.start else None


def recover(changes: Changes, number: int) -> int:
    """Start a new transaction, with the aborted one's entities, where that one ended or was first undone."""
    old = changes.txn(number)
    restart.require_recoverable(changes, old)
    record, graph = _record_to_repeat(changes, old)
    entry, variables = restart.beginning(changes, old, record, graph)
    today = changes.engine.catalog.get(graph.name)
    graph, entry = today, restart.entry_today(graph, entry, today)
    new = restart.succeed(changes, old, graph.name, watched(graph, entry) or "IN_PROGRESS")
    if record == old.id and (key := old.data.get(InputKey)):
        new.data.put(key)
    new.data.put(children.Entry(entry))
    token = take_over(changes, old, new, graph, variables, entry)
    changes.log("operator.recover", token, aborted=changes.engine.ids.public(old.id))
    return new.id


def take_over(changes: Changes, old: Txn, new: Txn, graph: Graph, variables: str, entry: str | None) -> Token:
    token = changes.start_record(new, graph, variables, entry, seed=restart.last_seed(new, graph.name))
    for listener in changes.engine.listeners:
        listener.recovered(changes, old, new)
    return token


def _record_to_repeat(changes: Changes, txn: Txn) -> tuple[int, Graph]:
    """The first record in the first process of which a step was undone, else in the last that was reached."""
    records = own_records(changes, txn)
    undone = min(restart.first_undone(changes, txn), default=records[-1][0])
    name = [graph.name for number, graph in records if number <= undone][-1]
    return next((number, graph) for number, graph in records if graph.name == name)


def own_records(changes: Changes, txn: Txn) -> list[tuple[int, Graph]]:
    """Oldest first. Error handling and called processes don't count."""
    rows = lookups.records.definitions(changes.link, txn.id)
    records = [(number, changes.engine.catalog.by_hash[digest]) for number, digest in rows]
    return [one for one in records if one[0] == txn.id or (_watches(one[1]) or Watches(None)).status]
