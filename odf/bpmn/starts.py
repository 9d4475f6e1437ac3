"""Timer start events."""

from odf.bpmn.model import Element
from odf.bpmn.state import Timing
from odf.bpmn.triggers import Time
from odf.engine import Changes, Token


class TimerStart(Element):
    """A timer start event. Its standing token starts a record at `entry` each time."""

    kind = "schedule"
    trigger: Time
    entry: str

    def enter(self, changes: Changes, token: Token) -> None:
        self.trigger.arm(changes, token, None)

    def rouse(self, changes: Changes, token: Token) -> None:
        if token.data[Timing].text != self.trigger.text:
            self.enter(changes, token)

    def resume(self, changes: Changes, token: Token) -> None:
        changes.start_record(changes.start_transaction("IN_PROGRESS"), changes.graph(token), "{}", self.entry)
        if not self.trigger.rearm(changes, token):
            changes.wait(token, "timer")
