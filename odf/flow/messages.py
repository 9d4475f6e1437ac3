"""Messages and signals. A message reaches one record; a signal reaches all that wait for it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from odf.core import values
from odf.engine import (
    Changes,
    Ending,
    Engine,
    Graph,
    Listener,
    Piece,
    Proceed,
    Token,
    Txn,
    keeping,
    lookups,
    unknown,
)
from odf.flow.calls import called_from
from odf.flow.waits import Trigger, WaitNode

MAX_KEPT = 100
_FEW = 8


@dataclass(slots=True)
class EarlyMessages(Piece):
    """On a transaction: the messages that came early, as wait key and payload."""

    stored_as = "flow.inbox"
    messages: list[tuple[str, values.Variables]] = field(default_factory=list)


@dataclass
class Named(Trigger):
    """A message or a signal."""

    key: str

    def arm(self, changes: Changes, token: Token, value: Any) -> bool:
        changes.wait(token, self.key)
        if EarlyMessages in token.record.txn.data or token.record.txn.parent_id:
            changes.notes.setdefault(EarlyMessages, []).append(token)
        return False

    def came_before(self, changes: Changes, token: Token) -> values.Variables | None:
        given = keeping.given_before(changes, token)
        return given.patch if isinstance(given, Proceed) else None

    def came(self, changes: Changes, token: Token, payload: values.Variables) -> None:
        if self.key.startswith(key_of("message", "")):
            keeping.keep_given(changes, token, Proceed(payload))


class Delivery(Listener):
    def settling(self, changes: Changes) -> None:
        read_inboxes(changes)

    def finished(self, changes: Changes, txn: Txn) -> None:
        for key, _ in txn.data[EarlyMessages].messages if EarlyMessages in txn.data else ():
            message = f"'{txn.reference}' ended without waiting for its message '{key.partition(':')[2]}'"
            changes.alert("message_unread", message, once_per=key)

    def recovered(self, changes: Changes, aborted: Txn, successor: Txn) -> None:
        if (inbox := aborted.data.pop(EarlyMessages)) and (token := changes.token(successor.id)):
            successor.data.put(inbox)
            changes.save(aborted)
            changes.save(token.record.txn)


def key_of(kind: str, name: str) -> str:
    """The wait key of a `message` or `signal`."""
    return f"{kind}:{name}"


def require_known(engine: Engine, key: str) -> None:
    """Refuse a name that no process listens for."""
    kind, _, name = key.partition(":")
    keys = {one for graph in engine.catalog.graphs.values() for one in (*_heard_in(graph), *graph.starts)}
    if key not in keys:
        raise unknown(kind, name, sorted(one.partition(":")[2] for one in keys if one.startswith(kind)))


def _heard_in(graph: Graph) -> set[str]:
    triggers = (node.trigger for node in graph.nodes.values() if isinstance(node, WaitNode))
    return {trigger.key for trigger in triggers if isinstance(trigger, Named)}


def send_signal(changes: Changes, key: str, payload: values.Variables, start: str) -> list[int]:
    """The records that it reached. Those that it starts get the variables `start`."""
    waiting = lookups.tokens.waiting(changes, key)
    reached = [token.record_id for token in waiting if _hand_over(changes, token, key, payload)]
    return list(dict.fromkeys(reached + _start(changes, key, start, None)))


def send_message(
    changes: Changes,
    key: str,
    payload: values.Variables,
    start: str,
    reference: str | None,
    sender: Token | None = None,
) -> list[int]:
    """It goes to a record that waits for it; else is kept for the referenced one; else starts one.

    Failing all that, it is kept in case the referenced transaction comes to another process that waits for it.
    """
    if reached := _deliver(changes, key, payload, reference, sender):
        return reached
    live = lookups.tokens.of_reference(changes, reference) if reference is not None else []
    if live and (reached := _deliver(changes, key, payload, reference, sender)):  # it began to wait before the lock
        return reached
    today = changes.engine.catalog.graphs
    hears = cache(lambda graph: any(key in _heard_in(one) for one in called_from(graph, today)))
    return (
        _keep(changes, key, payload, [token for token in live if hears(changes.graph(token))])
        or _start(changes, key, start, reference)
        or _keep(changes, key, payload, live if any(map(hears, today.values())) else [])
    )


def _deliver(
    changes: Changes, key: str, payload: values.Variables, reference: str | None, sender: Token | None
) -> list[int]:
    if reference is not None:
        waiting = lookups.tokens.waiting_with_reference(changes, key, reference)
    else:
        own = lookups.tokens.waiting_in_family(changes, key, sender.root_id, _FEW) if sender else []
        waiting = own or changes.waiting_for(key, _FEW)
    return next(([token.record_id] for token in waiting if _hand_over(changes, token, key, payload)), [])


def _hand_over(changes: Changes, token: Token, key: str, payload: values.Variables) -> bool:
    node = changes.node(token)
    if token.wait_key != key or not isinstance(node, WaitNode) or Ending in token.record.txn.data:
        return False
    node.fire(changes, token, payload)
    return True


def _keep(changes: Changes, key: str, payload: values.Variables, live: list[Token]) -> list[int]:
    for token in live:
        txn = token.record.txn
        if len((inbox := txn.data.need(EarlyMessages)).messages) < MAX_KEPT:
            inbox.messages.append((key, payload))
            changes.save(txn)
            changes.log("message.kept", None, process=token.process, record=token.id, message=key.partition(":")[2])
            return [token.id]
    return []


def read_inboxes(changes: Changes) -> None:
    """Give the tokens that have begun to wait in this commit the messages that came early."""
    while EarlyMessages in changes.notes:
        for token in changes.notes.pop(EarlyMessages):
            _read_inbox(changes, token)


def _read_inbox(changes: Changes, token: Token) -> None:
    for txn in _with_inboxes(changes, token.record.txn):
        messages = txn.data[EarlyMessages].messages
        for entry in list(messages):
            if entry in messages and token.wait_key == entry[0] and Ending not in token.record.txn.data:
                messages.remove(entry)
                changes.save(txn)
                _hand_over(changes, token, *entry)


def _with_inboxes(changes: Changes, txn: Txn) -> Iterator[Txn]:
    """A split child also gets what was kept for a parent with the same reference."""
    if EarlyMessages in txn.data:
        yield txn
    for above, data in lookups.records.parents_with_reference(changes, txn):
        if EarlyMessages in data:
            yield changes.txn(above)


def _start(changes: Changes, key: str, variables: str, reference: str | None) -> list[int]:
    graphs = [graph for graph in changes.engine.catalog.graphs.values() if key in graph.starts]
    txns = (changes.start_transaction("IN_PROGRESS", reference) for _ in graphs)
    return [changes.start_record(next(txns), graph, variables, graph.starts[key]).id for graph in graphs]
