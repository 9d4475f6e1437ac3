"""Loops and multi-instance activities. Each round or instance is a child token."""

from typing import Any

import orjson

from odf.bpmn.model import Element
from odf.bpmn.sandbox import Script
from odf.bpmn.scripts import Scripts
from odf.bpmn.state import Collected, Enough, Instances
from odf.bpmn.variables import field_of, keep_results
from odf.core import TaskError, TaskOutput, values
from odf.engine import Attempt, Changes, Locals, Token, children, stopping
from odf.flow import loops
from odf.flow.loops import Decided, Repeater
from odf.flow.node import Then

MAX_INSTANCES = 100_000
COUNTER = "loopCounter"
_COUNTS = ("nrOfInstances", "nrOfCompletedInstances", "nrOfActiveInstances")


class LoopActivity(loops.Loop, Element):
    body: str

    def variables(self, token: Token) -> str:
        return values.merge(super().variables(token), {COUNTER: loops.rounds_of(token)})

    def below(self) -> tuple[str, ...]:
        return (self.body,)

    def start_turn(self, changes: Changes, token: Token) -> None:
        changes.spawn(token, self.body, Locals(token.locals | {COUNTER: loops.rounds_of(token)}))


class MultiInstance(Repeater, Element):
    """All instances exist from the start, so its own token stays small. Sequential ones wait for their turn."""

    body: str
    scripts: Scripts
    sequential = False
    count: Script | None = None
    collection: Script | list[str] | None = None
    """An expression, or the path to a variable."""
    item: str | None = None
    output: tuple[str, str] | None = None
    """The variable that each instance sets, and the list that collects them."""
    until: str | None = None

    def below(self) -> tuple[str, ...]:
        return (self.body,)

    def layout(self) -> object:
        return self.sequential, self.item, self.output, bool(self.until)

    def execute(self, attempt: Attempt) -> TaskOutput:
        if self.count:
            count = self.scripts.evaluate(attempt, self.count)
            if isinstance(count, bool | str | list | dict | None) or count < 0 or count != int(count):
                raise self._invalid(f"its cardinality is {count!r:.80}, not a whole number from 0")
            return Decided([None] * self._allowed(int(count)))
        if isinstance(self.collection, Script):
            items = self.scripts.evaluate(attempt, self.collection)
        else:
            items = field_of(values.decode(attempt.variables), self.collection or [])
        if not isinstance(items, list):
            raise self._invalid(
                f"its collection is {'not set' if items is None else f'{items!r:.80}'}, and must be a list"
            )
        self._allowed(len(items))
        return Decided(values.pack({"items": items})["items"])

    def _allowed(self, count: int) -> int:
        if count > MAX_INSTANCES:
            raise self._invalid(f"it would have {count:,} instances, and {MAX_INSTANCES:,} is the limit")
        return count

    def _invalid(self, why: str) -> TaskError:
        return TaskError("INVALID_LOOP", f"'{self.name}' can't start: {why}", retryable=False)

    def decided(self, changes: Changes, token: Token, decision: Any) -> None:
        token.data.put(Instances(len(decision)))
        self.wait_for_children(changes, token)
        shared = token.locals | {_COUNTS[0]: len(decision)} | ({self.output[0]: None} if self.output else {})

        def start(birth: children.Birth) -> None:
            own = {COUNTER: birth.place, self.item: decision[birth.place]} if self.item else {COUNTER: birth.place}
            child = changes.spawn(token, self.body, Locals(shared | own), seed=birth.seed)
            if self.sequential and birth.place:
                changes.delay(child, None, f"turn:{token.id}")

        children.fan_out(changes, token, [orjson.dumps(item).decode() for item in decision], None, start)
        if not decision:
            self._close(changes, token, {})

    def child_ended(self, changes: Changes, token: Token, child: Token) -> None:
        own, state = child.locals, token.data[Instances]
        if child.node != self.until:
            state.completed += 1
            if self.output:
                kept = Collected(own[COUNTER], own[self.output[0]])
                changes.wait(changes.spawn(token, self.id, Locals({}), kept), "instances")
            if self.until:
                active = 0 if self.sequential else state.total - state.completed
                counts = dict(zip(_COUNTS, (state.total, state.completed, active), strict=True))
                changes.spawn(token, self.until, Locals(own | counts))
                return
        state.settled += 1
        if state.settled == state.total or Enough in child.data:
            self._close(changes, token, self._results(token, own))
        elif self.sequential:
            [following] = changes.waiting_for(f"turn:{token.id}", 1)
            following.data.put(Locals(following.locals | self._results(token, own)))
            changes.wake(following)

    def cut_short(self, changes: Changes, token: Token) -> None:
        token.data[Instances].settled = token.data[Instances].total - 1

    def _results(self, token: Token, own: values.Variables) -> values.Variables:
        """What an instance's steps gave. The next in a sequence sees it, and the last one's stays in the record."""
        declared, around = (COUNTER, *_COUNTS, self.item, self.output and self.output[0]), token.locals
        return {k: v for k, v in own.items() if k not in declared and (k not in around or around[k] != v)}

    def _close(self, changes: Changes, token: Token, results: values.Variables) -> None:
        if self.output:
            kept = (child.data[Collected] for child in changes.children(token) if Collected in child.data)
            outputs = {one.index: one.value for one in kept}
            results = results | {self.output[1]: [outputs.get(index) for index in range(token.data[Instances].total)]}
        stopping.stop_below(changes, token, Then(self.id, results), "cancelled")

    def stopped(self, changes: Changes, token: Token, payload: values.Variables) -> None:
        keep_results(changes, token, payload)
        self.proceed(changes, token)


class Until(Repeater, Element):
    """A multi-instance's completion condition, asked after each instance."""

    scripts: Scripts
    condition: Script

    def execute(self, attempt: Attempt) -> TaskOutput:
        return Decided(self.scripts.holds(attempt, self.condition))

    def decided(self, changes: Changes, token: Token, decision: Any) -> None:
        if decision:
            token.data.put(Enough())
        changes.end(token)
