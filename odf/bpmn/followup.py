"""What BPMN does once a commit's tokens have come to rest."""

from odf.bpmn.gateways import look_again
from odf.bpmn.messages import Send
from odf.bpmn.model import Stirred
from odf.engine import WAITING, Changes, Listener
from odf.flow.messages import EarlyMessages, read_inboxes


class FollowUp(Listener):
    def settling(self, changes: Changes) -> None:
        notes = changes.notes
        while Send in notes or Stirred in notes or EarlyMessages in notes:
            read_inboxes(changes)
            for node, token in notes.pop(Send, ()):
                node.deliver(changes, token)
            for scope in notes.pop(Stirred, {}).values():
                if scope.state == WAITING:
                    look_again(changes, scope)
