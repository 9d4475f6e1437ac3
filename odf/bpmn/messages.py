"""Messages and signals. A message reaches one record; a signal reaches all that wait for it."""

from odf.bpmn.catching import Catch
from odf.bpmn.model import Element, Model
from odf.bpmn.state import Inbox
from odf.core import values
from odf.engine import WAITING, Changes, Ending, Engine, Token, Txn, unknown

MAX_KEPT = 100
_REFERENCED = "SELECT r.id FROM {txn} x JOIN {record} r ON r.txn_id = x.id WHERE x.reference = ? AND r.outcome IS NULL"


def key_of(kind: str, name: str) -> str:
    """The wait key of a `message` or `signal`."""
    return f"{kind}:{name}"


def require_known(engine: Engine, key: str) -> None:
    """Refuse a name that no process listens for."""
    kind, _, name = key.partition(":")
    keys = {one for model in _models(engine) for one in (*model.hears, *model.starts)}
    if key not in keys:
        raise unknown(kind, name, sorted(one.partition(":")[2] for one in keys if one.startswith(kind)))


def _models(engine: Engine) -> list[Model]:
    return [graph for graph in engine.catalog.graphs.values() if isinstance(graph, Model)]


def send_signal(changes: Changes, key: str, payload: values.Variables, start: str) -> list[int]:
    """The records that it reached. Those that it starts get the variables `start`."""
    waiting = changes.tokens("t.wait_key = ?", key)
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
    """It goes to a record that waits for it; else is kept for the referenced one; else starts one."""
    for token in _receivers(changes, key, reference, sender):
        if _hand_over(changes, token, key, payload):
            return [token.record_id]
    return _keep(changes, key, payload, reference) or _start(changes, key, start, reference)


def _receivers(changes: Changes, key: str, reference: str | None, sender: Token | None) -> list[Token]:
    # IS TRUE keeps the database from starting at the key, for which very many may wait.
    if reference is not None:
        return changes.tokens(f"t.record_id IN ({_REFERENCED}) AND (t.wait_key = ?) IS TRUE", reference, key)
    own = changes.tokens("t.root_id = ? AND (t.wait_key = ?) IS TRUE", sender.root_id, key) if sender else []
    return own or changes.waiting_for(key, 8)


def _hand_over(changes: Changes, token: Token, key: str, payload: values.Variables) -> bool:
    node = changes.node(token)
    if token.wait_key != key or not isinstance(node, Catch) or Ending in token.record.txn.data:
        return False
    node.fire(changes, token, payload)
    return True


def _keep(changes: Changes, key: str, payload: values.Variables, reference: str | None) -> list[int]:
    for token in changes.tokens(f"t.id IN ({_REFERENCED})", reference) if reference is not None else ():
        model, txn = changes.graph(token), token.record.txn
        inbox = _inbox(txn)
        if isinstance(model, Model) and key in model.hears and len(inbox) < MAX_KEPT:
            txn.data.put(Inbox([*inbox, (key, payload)]))
            changes.save(txn)
            changes.log("message.kept", None, process=token.process, record=token.id, message=key.partition(":")[2])
            return [token.id]
    return []


def _inbox(txn: Txn) -> list[tuple[str, values.Variables]]:
    return txn.data[Inbox].messages if Inbox in txn.data else []


def read_inbox(changes: Changes, token: Token) -> None:
    """Give a token that has begun to wait the messages that came early."""
    txn = token.record.txn
    for entry in list(_inbox(txn)):
        if token.wait_key == entry[0]:
            _inbox(txn).remove(entry)
            changes.save(txn)
            _hand_over(changes, token, *entry)


def report_unread(changes: Changes, txn: Txn) -> None:
    for key, _ in (txn.data.pop(Inbox) or Inbox()).messages:
        name = key.partition(":")[2]
        changes.alert(
            "message_unread", f"'{txn.reference}' ended without waiting for its message '{name}'", once_per=key
        )
        changes.save(txn)


def _start(changes: Changes, key: str, variables: str, reference: str | None) -> list[int]:
    models = [model for model in _models(changes.engine) if key in model.starts]
    return [
        changes.start_record(
            changes.start_transaction("IN_PROGRESS", reference), model, variables, model.starts[key]
        ).id
        for model in models
    ]


class Send(Element):
    """Sends once the commit's other tokens have come to rest, so that a parallel branch is waiting by then."""

    kind = "throw"
    key: str

    def enter(self, changes: Changes, token: Token) -> None:
        self.passed(changes, token)
        changes.wait(token)
        changes.notes.setdefault(Send, []).append((self, token))

    def deliver(self, changes: Changes, token: Token) -> None:
        kind, _, name = self.key.partition(":")
        if kind == "signal":
            send_signal(changes, self.key, {}, self.variables(token))
        elif not send_message(changes, self.key, {}, self.variables(token), token.record.txn.reference, token):
            changes.alert("message_unread", f"Nothing waits for the message '{name}'", token, once_per=self.key)
        if token.state == WAITING and token.node == self.id:
            self.finish(changes, token)
