"""`Sleep`, `WaitFor` and `Within`."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from odf.core import Failure, Sleep, TaskError, TaskOutput, UsageError, WaitFor, Within, values
from odf.engine import WAITING, Attempt, Builder, Changes, Exit, Missing, Piece, Sequel, Token, restart
from odf.flow.hosts import Host
from odf.flow.messages import Named, key_of
from odf.flow.node import Then, digest
from odf.flow.steps.building import enclose, name_of
from odf.flow.times import At
from odf.flow.waits import Arm, WaitNode, Watcher


class _Sleep(WaitNode):
    kind = "sleep"


def add_sleep(builder: Builder, step: Sleep, later: Iterator[Any]) -> tuple[str, list[Exit]]:
    time = At(step.time, builder.engine.container, is_limit=False)
    id = builder.fallible(_Sleep(builder.unique(name_of(step)), step.name or f"Sleep {time.phrase('for')}", time))
    builder.nodes[id].traits = {"mark": time.mark}
    return id, [(id, 0)]


def _fail_for_time(changes: Changes, token: Token, message: str) -> None:
    changes.fail(token, Failure.of(TaskError("TIME_LIMIT", message, retryable=False)), "logic")


class _WaitFor(WaitNode):
    """Exit 1 is taken when its time is up, if it has one."""

    kind = "wait"
    limit: At | None = None

    def execute(self, attempt: Attempt) -> TaskOutput:
        return Arm(self.limit and self.limit.evaluate(attempt), digest(attempt.token))

    def arm(self, changes: Changes, token: Token, value: Any, is_stale: bool = False) -> None:
        super().arm(changes, token, value)
        if self.limit and token.state == WAITING and token.node == self.id:
            changes.wait(token, token.wait_key, self.limit.due(changes, value))

    def resume(self, changes: Changes, token: Token) -> None:
        if len(changes.graph(token).next[self.id]) > 1:
            changes.log("step.timed_out", token)
            self.take(changes, token, [1])
        else:
            _fail_for_time(changes, token, f"the time of '{self.id}' is up; a retry waits again")


def add_wait(builder: Builder, step: WaitFor, later: Iterator[Any]) -> tuple[str, list[Exit]]:
    if not isinstance(step.message, str) or not step.message.strip() or not step.message.isprintable():
        raise UsageError(f"its first argument is a message's name, not {step.message!r}")
    if step.timeout is None and step.otherwise is not None:
        raise UsageError("its otherwise is never taken without a timeout")
    node = _WaitFor(id := builder.unique(name_of(step)), name_of(step), Named(key_of("message", step.message)))
    node.traits = {"mark": step.message}
    if step.timeout is not None:
        node.limit = At(step.timeout, builder.engine.container, is_limit=True)
        node.works = node.limit.is_computed
    builder.fallible(node, exits=1 if step.otherwise is None else 2)
    return id, [(id, 0), *([] if step.otherwise is None else builder.sequence(step.otherwise, [(id, 1)]))]


@dataclass(slots=True)
class _Expired(Piece):
    """The token's steps were stopped, and it has failed for that."""

    stored_as = "flow.expired"


class _Within(Host):
    """Exit 1 leads to its steps, and exit 2 to its limit."""

    kind = "within"

    def open(self, changes: Changes, token: Token, evaluated: list[Any]) -> None:
        if token.data.pop(_Expired):
            restart.reopen(changes, token)
        else:
            super().open(changes, token, evaluated)

    def start_work(self, changes: Changes, token: Token) -> None:
        changes.spawn(token, changes.graph(token).next[self.id][1] or "")

    def stopped(self, changes: Changes, token: Token, payload: values.Variables) -> None:
        self.passed(changes, token)
        self.proceed(changes, token)


class MissingWithin(Missing, _Within):
    """One that the code no longer has. It can't begin, but one that has begun still ends when its steps do."""

    def follow(self, changes: Changes, token: Token, sequel: Sequel) -> bool:
        return (_Within if sequel == Then(self.id) else Missing).follow(self, changes, token, sequel)


class _Limit(Watcher):
    """It has an exit if there is an `otherwise`."""

    kind = "limit"

    def stopped(self, changes: Changes, token: Token, payload: values.Variables) -> None:
        if changes.graph(token).next[self.id]:
            super().stopped(changes, token, payload)
        else:
            token.data.put(_Expired())
            _fail_for_time(changes, token, f"the time of '{token.node}' is up; a retry begins its steps again")

    def passed(self, changes: Changes, token: Token) -> None:
        changes.log("step.timed_out", token)


def add_within(builder: Builder, step: Within, later: Iterator[Any]) -> tuple[str, list[Exit]]:
    time, id = At(step.limit, builder.engine.container, is_limit=True), builder.unique(name_of(step))
    node, limit = (
        _Within(id, step.name or time.phrase("within").capitalize()),
        _Limit(builder.numbered(f"{id} (up)"), "time is up", time),
    )
    node.watch([limit])
    enclose(builder, builder.fallible(node, exits=3), 1, step.steps)
    limit.inside = id
    builder.connect([(id, 2)], builder.add(limit, exits=0 if step.otherwise is None else 1))
    return id, [(id, 0), *([] if step.otherwise is None else builder.sequence(step.otherwise, [(limit.id, 0)]))]
