"""One run of one step, and what came of it."""

import inspect
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, ExitStack
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar
from uuid import UUID, uuid5

from odf.core import BotTask, Failure, OdfFrameworkException, TaskInput, TaskOutput
from odf.core.errors import UnstorableValue
from odf.engine.attempt.transcript import Transcript
from odf.engine.commit.moves import move_for
from odf.engine.commit.rows import Token
from odf.engine.family.effects import Doubt, key_name
from odf.engine.seams import Move, Participant, Write

if TYPE_CHECKING:
    from odf.engine.definition.graph import Node
    from odf.engine.engine import Engine

P = TypeVar("P", bound=Participant)
CURRENT: ContextVar["Attempt | None"] = ContextVar("odf_attempt", default=None)


def running_attempt() -> "Attempt | None":
    """The attempt that is running this code, or `None` outside a step."""
    return CURRENT.get()


def current_attempt() -> "Attempt":
    """The attempt that is running this code. Outside a step, it raises."""
    attempt = CURRENT.get()
    if attempt is None:
        raise OdfFrameworkException(
            "this belongs to a running step. In a thread of your own, call it through contextvars.copy_context().run"
        )
    return attempt


@dataclass(slots=True)
class Outcome:
    """How an attempt ended, as plain data: a move, and the writes that commit with it.

    `ran` is false if the attempt only routed a failure from elsewhere, or gave a stored result. `given` is the
    attempt's input, where its effect may be kept. `doubt` is one that this attempt has left.
    """

    move: Move
    writes: list[Write]
    failure: Failure | None = None
    ran: bool = True
    seconds: float = 0.0
    given: str | None = None
    doubt: Doubt | None = None
    returned: bool = False
    """Whether the step did its work, and failed only because its output can't be saved."""
    waives: bool = False
    """Whether the task's author chose this move in spite of any doubt."""
    output: Write | None = None
    """What it logged and printed. That is saved whatever becomes of its move and its writes."""


class Slot:
    """What one thread keeps between steps: resources and an event loop."""

    def __init__(self) -> None:
        self._resources: dict[object, Any] = {}
        self._stack = ExitStack()
        self._kept: dict[object, Any] = {}
        self._lasting = ExitStack()

    def resource(self, key: object, opener: Callable[[], AbstractContextManager[Any]]) -> Any:
        if key not in self._resources:
            self._resources[key] = self._stack.enter_context(opener())
        return self._resources[key]

    def kept(self, key: object, opener: Callable[[], AbstractContextManager[Any]]) -> Any:
        """Like a resource, but errors don't close it."""
        if key not in self._kept:
            self._kept[key] = self._lasting.enter_context(opener())
        return self._kept[key]

    def run(self, awaitable: Any) -> Any:
        from odf.engine.attempt.coroutines import new_runner  # asyncio is slow to import

        return self.kept(new_runner, new_runner).run(awaitable, context=copy_context())

    def pause(self, engine: "Engine", seconds: float) -> None:
        engine.machine.sleep(seconds)

    def wrote(self, writes: list[Write]) -> None:
        """A step of this slot has finished with these writes, which are not yet committed."""

    def unsaved(self, key: object) -> list[Write]:
        """Those of them that touch `key`, oldest first. Their commit may yet be refused."""
        return []

    def see(self, keys: Iterable[object] | None) -> None:
        """Commit earlier steps of this slot that wrote any of `keys`, or anything if `None`."""

    def drop_resources(self, engine: "Engine") -> None:
        self._resources.clear()
        try:
            self._stack.close()
        except Exception as error:
            engine.log.opt(exception=error).warning("A resource failed to close")

    def close(self, engine: "Engine") -> None:
        self.drop_resources(engine)
        self._lasting.close()


class Attempt:
    """One run of a node's work for one token.

    `variables` is the record's stored text at the start. `refusal`, if set, is raised instead of working.
    """

    transcript: Transcript | None = None

    def __init__(self, engine: "Engine", token: Token, slot: Slot) -> None:
        self.engine, self.token, self.slot = engine, token, slot
        self.node: Node = engine.catalog.by_hash[token.record.definition].nodes[token.node]
        self.variables = self.node.variables(token)
        self.task: BotTask | None = None
        self.refusal: BaseException | None = None
        self.delegate: Callable[[], TaskOutput] | None = None
        """While a failure is being handled: passes it on to the rest of the chain."""
        self.fresh_doubt: Doubt | None = None
        self.waives = False
        """Set by a rung that names the doubt, and decides."""
        self.within = ""
        """Names the part of the step that is running, where each part needs an idempotency key of its own."""
        self.parts: dict[type, Participant] = {}
        self.writes: list[Write] = []

    @property
    def doubt(self) -> Doubt | None:
        """The doubt that this attempt has left, or else an earlier one."""
        return self.fresh_doubt or self.token.data.get(Doubt)

    @property
    def acting(self) -> "Node":
        return self.node.acting(self.engine, self.token)

    def input(self) -> TaskInput:
        return TaskInput(self.node.read(self), self.token.attempt + 1, self._ids)

    @property
    def idempotency_key(self) -> str:
        return str(uuid5(UUID(self.engine.ids.salt), key_name(self.token) + self.within))

    @property
    def transaction_uuid(self) -> str | None:
        txn = self.token.record.txn
        return None if txn.standing else self.engine.ids.public(txn.id)

    def _ids(self) -> tuple[str, str | None]:
        return self.idempotency_key, self.transaction_uuid

    def part(self, kind: type[P]) -> P:
        """This attempt's participant of a kind, built with the attempt as its one argument."""
        part: Any = self.parts.get(kind)
        if part is None:
            part = self.parts[kind] = kind(self)  # type: ignore[call-arg]
        return part  # type: ignore[no-any-return]

    def see(self, keys: Iterable[object] | None) -> None:
        """Call before reading: steps that finished on this slot and wrote any of `keys` are committed first."""
        self.slot.see(keys)

    def resolve(self, output: Any) -> Any:
        """The output of a method that may be `async`."""
        if not inspect.iscoroutine(output):
            return output
        if not (node := self.acting).isolated and node.timeout is not None:
            from odf.engine.attempt.coroutines import within

            output = within(output, node.timeout, node.id)
        return self.slot.run(output)

    def move_for(self, output: Any) -> Move:
        try:
            return move_for(output if type(output) is dict else self.resolve(output))
        except UnstorableValue as error:
            raise UnstorableValue(f"the output of step '{self.node.id}' can't be stored: {error}") from None

    def collect(self) -> list[Write]:
        return [write for part in self.parts.values() for write in part.writes()] + self.writes

    def drop_writes(self) -> None:
        self.writes = []
        for kind in [kind for kind, part in self.parts.items() if not part.survives_failure]:
            self.parts.pop(kind).close()
