"""Call activities. The called process is BPMN or Python."""

from odf.bpmn.compensation import hand_up
from odf.bpmn.model import Element
from odf.bpmn.throwing import throw_error
from odf.bpmn.variables import keep_results, share
from odf.core import Failure
from odf.engine import Changes, Token, effects, undo_log
from odf.flow.calls import Caller, Calling


class CallActivity(Caller, Element):
    def fail(self, changes: Changes, token: Token, failure: Failure) -> None:
        throw_error(changes, token, failure, counts=True)

    def child_ended(self, changes: Changes, token: Token, child: Token) -> None:
        if effects.HasUndos in token.record.txn.root.data and changes.graph(child).format != "bpmn":
            undo_log.move_record(changes, child, f"{token.data[Calling].record}/")
        super().child_ended(changes, token, child)

    def returned(self, changes: Changes, token: Token, call: Calling) -> None:
        (keep_results if self.instanced else share)(changes, token, call.results)
        if effects.HasUndos in token.record.txn.root.data and not self.compensator:
            hand_up(changes, token, call.record, call.record)
