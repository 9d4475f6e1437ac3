"""Throwing a message or a signal."""

from odf.bpmn.model import Element
from odf.engine import WAITING, Changes, Token
from odf.flow.messages import send_message, send_signal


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
