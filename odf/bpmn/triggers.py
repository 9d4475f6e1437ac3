"""What a catch event waits for."""

from dataclasses import dataclass, field
from typing import Any

from odf.bpmn.sandbox import Script
from odf.bpmn.scripts import Scripts
from odf.bpmn.state import LastValue, Timing
from odf.bpmn.timers import Timer
from odf.bpmn.variables import condition_key
from odf.core.failure import RecordedError
from odf.engine import STANDING, Attempt, Changes, Token
from odf.flow.waits import Trigger


class ScriptedTrigger(Trigger):
    script: Script | None = None

    @property
    def is_computed(self) -> bool:
        return self.script is not None


@dataclass
class Thrown(Trigger):
    """An error, escalation or cancel. Without a `code` it is any, and above all the one with its `name`."""

    kind: str
    code: str | None
    name: str | None = None
    watched = False


@dataclass
class Time(ScriptedTrigger):
    kind: str
    text: str
    scripts: Scripts
    script: Script | None = None

    def evaluate(self, attempt: Attempt) -> Any:
        if not self.script:
            return None
        text = str(self.scripts.evaluate(attempt, self.script))
        try:
            Timer.parse(self.kind, text, attempt.engine.clock.time())
        except ValueError as error:
            raise self.script.error("INVALID_TIMER", str(error), "", attempt.engine.mask) from None
        return text

    def arm(self, changes: Changes, token: Token, value: Any) -> bool:
        """A cycle's times that have passed are left out. If all have, only a token in a record goes on at once."""
        token.data.put(Timing(value or self.text, changes.now))
        timer = self._timer(token)
        due = timer.due(timer.rung_by(changes.now - 0.001) if self.kind == "timeCycle" else 0)
        due = timer.due(0) if due is None and token.role != STANDING else due
        changes.wait(token, "timer" if due is None else None, due)
        return False

    def rearm(self, changes: Changes, token: Token) -> bool:
        """Times that were missed, with no worker running, make one."""
        timer = self._timer(token)
        due = timer.due(timer.rung_by(changes.now))
        if due is not None:
            changes.wait(token, None, due)
        return due is not None

    def _timer(self, token: Token) -> Timer:
        return Timer.parse(self.kind, token.data[Timing].text, token.data[Timing].since)


@dataclass
class Condition(ScriptedTrigger):
    """The trigger of a conditional event.

    It comes when the condition turns true. A variable that is not set yet makes it false.
    """

    scripts: Scripts
    script: Script = field()

    def evaluate(self, attempt: Attempt) -> Any:
        try:
            return self.scripts.holds(attempt, self.script)
        except RecordedError as error:
            if error.code == "ReferenceError":
                return False
            raise

    def arm(self, changes: Changes, token: Token, value: Any) -> bool:
        last = token.data.need(LastValue)
        before, last.holds = last.holds, bool(value)
        changes.wait(token, condition_key(token))
        return bool(value and not before)
