"""What BPMN does once a commit's tokens have come to rest."""

from odf.bpmn.gateways import look_again
from odf.bpmn.messages import Send, read_inbox, report_unread
from odf.bpmn.model import Stirred
from odf.bpmn.state import Inbox
from odf.bpmn.triggers import Named
from odf.engine import WAITING, Changes, Listener, Txn


class FollowUp(Listener):
    def settling(self, changes: Changes) -> None:
        notes = changes.notes
        while Named in notes or Send in notes or Stirred in notes:
            for token in notes.pop(Named, ()):
                read_inbox(changes, token)
            for node, token in notes.pop(Send, ()):
                node.deliver(changes, token)
            for scope in notes.pop(Stirred, {}).values():
                if scope.state == WAITING:
                    look_again(changes, scope)

    def finished(self, changes: Changes, txn: Txn) -> None:
        if Inbox in txn.data:
            report_unread(changes, txn)
