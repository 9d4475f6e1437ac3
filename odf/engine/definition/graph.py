"""A process as the engine runs it: nodes, and the edges between them."""

import hashlib
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from shlex import quote
from typing import TYPE_CHECKING, Any, ClassVar

from odf.core import BotTask, Failure, Process, TaskError, TaskOutput, TaskRunner, values
from odf.engine.commit import seeds
from odf.engine.commit.moves import ENTER
from odf.engine.family.effects import Effect, Revisits
from odf.engine.family.kin import records_under, top_of
from odf.engine.seams import Gate, Sequel

if TYPE_CHECKING:
    from pydantic import BaseModel

    from odf.engine.attempt.attempt import Attempt
    from odf.engine.commit.changes import Changes
    from odf.engine.commit.deadlines import Moment
    from odf.engine.commit.rows import Token
    from odf.engine.engine import Engine
    from odf.engine.family.undo_log import Undo


class Node:
    """A place in a process.

    A node that `works` is claimed by a worker and `execute`d with no lock held. Any other is `enter`ed inside the
    commit that brings a token to it. Methods that take `changes` run inside a commit, and never call a user's code.
    """

    kind: ClassVar[str] = "node"
    works: bool = False
    queue: str = "default"
    repeatable: bool = True
    read_only: bool = True
    """Whether it changes nothing outside, and so is never in doubt."""
    compensates: bool = False
    """Whether `undo` takes its effect back."""
    undoes: bool = False
    """Whether anything does: `undo`, or a BPMN handler."""
    reconcile_after: float | None = None
    """If it can `reconcile`: how long after an attempt "it did not happen" counts."""
    stands_in_for: "Node | None" = None
    """For a fallback, the step that it serves. The two share one effect."""
    looped: bool = False
    """Whether a token can come here, or below here, more than once."""
    unskippable: str | None = None
    """Why an operator can't skip it, if so."""
    inside: str | None = None
    """In a Python process: the nearest node around it that runs its steps on tokens of their own."""
    timeout: float | None = None
    isolated: bool = True
    """Whether its `timeout` is kept by killing a child process, and not by cancelling its coroutine."""
    awaits: frozenset[str] = frozenset()
    """Those of `run`, `compensate` and `reconcile` that can wait on a shared event loop."""
    runner: Callable[[], TaskRunner] = TaskRunner

    def __init__(self, id: str, name: str | None = None) -> None:
        self.id, self.name = id, name or id
        self.gates: list[Gate] = []
        self.recoveries: list[Callable[[Attempt, Failure], TaskOutput]] = []
        """Asked in turn about a failure, before the configured module. `None` passes."""
        self.traits: dict[str, Any] = {}
        """Stored with a Python process, to know it again after an edit. Its `mark` stays when only its name changes."""
        self.parts: dict[type, Any] = {}
        """What features keep on this node, by their own types."""

    def layout(self) -> object:
        """What the state of a token that waits here depends on. It can migrate only to a node with the same."""
        return None

    def enter(self, changes: "Changes", token: "Token") -> None:
        self.proceed(changes, token)

    def execute(self, attempt: "Attempt") -> TaskOutput | Awaitable[TaskOutput]:
        """Do the work. A node without any is only claimed when its entry was put off."""
        return ENTER

    def variables(self, token: "Token") -> str:
        """What an attempt here is given."""
        return token.variables

    def read(self, attempt: "Attempt") -> Mapping[str, Any]:
        """The attempt's variables, as its task sees them."""
        return values.decode(attempt.variables)

    def handler(self) -> BotTask | None:
        """A task to take a failure that was found outside any attempt, if this node's task wants to see those."""
        return None

    def completed(self, changes: "Changes", token: "Token", patch: values.Variables, replace: bool) -> None:
        """The work gave an output, here in packed form."""
        changes.assign(token, patch, replace)
        self.proceed(changes, token)

    def proceed(self, changes: "Changes", token: "Token") -> None:
        """Leave by the normal exit."""
        exits = changes.graph(token).next.get(self.id)
        changes.move(token, exits[0] if exits else None)

    def resume(self, changes: "Changes", token: "Token") -> None:
        """What the token waited for has come."""
        if self.works:
            changes.ready(token)
        else:
            self.proceed(changes, token)

    def child_ended(self, changes: "Changes", token: "Token", child: "Token") -> None:
        if not token.pending:
            self.resume(changes, token)

    def follow(self, changes: "Changes", token: "Token", sequel: Sequel) -> bool:
        """The work below the token has been stopped. False if the sequel can't follow yet."""
        sequel.follow(changes, token)
        return True

    def cut_short(self, changes: "Changes", token: "Token") -> None:
        """All of the token's children but one are being stopped."""

    def rouse(self, changes: "Changes", token: "Token") -> None:
        """A worker starts, and finds this standing node's token waiting."""

    def seed_below(self, changes: "Changes", token: "Token") -> str:
        """The seed of the tokens and rows that this one starts."""
        return seeds.looped(token.seed) if self.looped else token.seed

    def takes_up(self, changes: "Changes", token: "Token", result: values.Variables) -> bool:
        """A person says that a doubt happened. True if that was only a part of the step, which goes on from there."""
        return False

    def is_half_done(self, token: "Token") -> bool:
        return False

    def reconcile(self, attempt: "Attempt") -> TaskOutput | Awaitable[TaskOutput]:
        """The result of a step that is in doubt, or `None` if it did not happen."""
        raise NotImplementedError

    def undo_scope(self, changes: "Changes", token: "Token", effect: int) -> str:
        """Where a compensation event finds this effect of the step."""
        return ""

    def completed_late(self, changes: "Changes", token: "Token", patch: values.Variables) -> None:
        """The work gave an output after it was stopped. Keep what it takes to undo it, and nothing else."""

    def start_undo(self, changes: "Changes", token: "Token", undo: "Undo") -> None:
        """Have `token` undo a finished step of this node: by `undo`, or by children that it then waits for."""
        changes.ready(token)

    def undo(self, attempt: "Attempt", undo: "Undo") -> Awaitable[None] | None:
        advice = "undo it by hand and skip, or bring its compensate back and retry"
        raise TaskError("MISSING_STEP", f"the step '{self.id}' can no longer be undone; {advice}", retryable=False)

    def acting(self, engine: "Engine", token: "Token") -> "Node":
        """The node whose code runs for a token that is here."""
        return self


class Missing(Node):
    """A step that stored records refer to and the code no longer has."""

    kind = "missing"
    works = True
    PUT_OFF = 2.0
    """Seconds until a timer that was left alone is due again. The commit notes its token under this class."""

    def __init__(self, id: str, was: str = "task") -> None:
        super().__init__(id)
        self.was, self.may_have_acted = was, was in ("task", "take", "acknowledge", "split", "join")
        if was in ("when", "switch", "case", "manual", "loop", "within", "limit", "wait"):
            self.unskippable = f"'{id}' decides how the record goes on, so it can't be skipped"

    def execute(self, attempt: "Attempt") -> TaskOutput:
        raise self.error(attempt.token)

    def resume(self, changes: "Changes", token: "Token") -> None:
        """Its timer is left for a worker that has its code."""
        if token.due is not None and changes.engine.catalog.is_for_others(changes.link, changes.graph(token)):
            changes.wait(token, token.wait_key, changes.now + self.PUT_OFF)
            changes.notes.setdefault(Missing, []).append(token)
        else:
            super().resume(changes, token)

    def undo(self, attempt: "Attempt", undo: "Undo") -> None:
        self.execute(attempt)

    def follow(self, changes: "Changes", token: "Token", sequel: Sequel) -> bool:
        if not sequel.needs_node:
            return super().follow(changes, token, sequel)
        changes.fail(token, Failure.of(self.error(token)), "module")
        return False

    def error(self, token: "Token") -> TaskError:
        mapping = f"odf migrate {quote(token.process)} --map {quote(f'{self.id}=NEW')}"
        advice = "move the record with `odf retry ID --at STEP`" + ", or skip the step" * (not self.unskippable)
        gone = f"the step '{self.id}' of process '{token.process}' no longer exists"
        message = f"{gone}; if it has another name now, run `{mapping}`; otherwise {advice}"
        return TaskError("MISSING_STEP", message, retryable=False)


class Unloadable(Missing):
    """Any node of a definition that can't be loaded. It has no exits, so a token stays until that is mended."""

    def __init__(self, id: str, why: str) -> None:
        super().__init__(id, "unknown")
        self.unskippable = f"its process's definition can't be loaded ({why}); mend that and retry, or abort"

    def error(self, token: "Token") -> TaskError:
        return TaskError("MISSING_STEP", f"the step '{self.id}' can't run: {self.unskippable}", retryable=False)

    def proceed(self, changes: "Changes", token: "Token") -> None:
        """It will come to this node again, and must then find what is done."""
        if effect := token.data.pop(Effect):
            changes.query("UPDATE {effect} SET passed = 0 WHERE id = ?", effect.row or 0)
        self.resume(changes, token)

    def child_ended(self, changes: "Changes", token: "Token", child: "Token") -> None:
        if child.record_id != token.record_id:
            sql = "UPDATE {effect} SET passed = 0 WHERE top_id = ? AND record_id {in}"
            changes.query(sql, top_of(token.record.txn), records_under(changes, child, independent=True))
        super().child_ended(changes, token, child)

    def resume(self, changes: "Changes", token: "Token") -> None:
        token.record.txn.data.need(Revisits)
        changes.save(token.record.txn)
        changes.ready(token)


class Nodes(dict[str, Node]):
    """A stored definition's nodes by id. One that today's code lacks, such as a removed fallback, is `Missing`."""

    unloadable: str | None = None

    def __missing__(self, id: str) -> Node:
        return Missing(id) if self.unloadable is None else Unloadable(id, self.unloadable)


def reach(edges: Mapping[str, Sequence[str | None]], start: str) -> set[str]:
    """This node, and all that can be reached from it."""
    reached, todo = set[str](), [start]
    while todo:
        if (node := todo.pop()) not in reached:
            reached.add(node)
            todo += filter(None, edges.get(node, ()))
    return reached


@dataclass(eq=False)
class Graph:
    """A compiled process: its nodes, and where each one's exits lead.

    `source` is stored, so that records finish on the definition they began with. An exit of `None` ends the token. Each
    node in `standing` has one token for ever, to poll or keep time.
    """

    name: str
    start: str | None
    nodes: dict[str, Node]
    next: dict[str, tuple[str | None, ...]]
    format: str
    source: str
    concurrency: int | None = None
    standing: tuple[str, ...] = ()
    input: "type[BaseModel] | None" = None
    warnings: list[str] = field(default_factory=list)
    starts: dict[str, str] = field(default_factory=dict)
    """The node at which a message or signal starts a record, by its wait key."""
    due: "Callable[[str], Moment | None] | None" = None
    """When a record with these variables is due, if that is known. It runs a user's code."""
    saves: float | None = None
    """The seconds that a person would need for one record."""
    process: Process | None = None
    """What one of today's was compiled from."""
    inside: dict[str, str | None] = field(default_factory=dict)
    """In a Python process: each step's `Node.inside`, as of this definition."""
    successors: dict[str, str] = field(default_factory=dict)
    """In an earlier definition of one: today's id for each step that still exists."""
    last_resorts: "list[Callable[[Attempt, Failure], TaskOutput]]" = field(default_factory=list)
    """The recoveries that were added to each of its nodes after it was compiled."""

    def after(self, start: str) -> set[str]:
        return reach(self.next, start)

    def own_steps(self) -> list[str]:
        """An earlier definition of a Python process also holds today's other nodes."""
        return list(self.inside) or [id for id, node in self.nodes.items() if node.kind != "undo"]

    def scope_of(self, id: str) -> str | None:
        """The node whose token is the parent of one that is here."""
        return self.inside.get(id, self.nodes[id].inside)

    def onward_from(self, id: str) -> set[str]:
        """All that a token here may still come to, in the scopes around it too."""
        ahead, scope = self.after(id) | self.after(id.partition(">")[0]), self.scope_of(id)
        while scope:
            behind = self.next.get(scope, ())[: None if self.nodes[scope].looped else 1]
            ahead, scope = ahead.union(*map(self.after, filter(None, behind))), self.scope_of(scope)
        return ahead

    def successors_in(self, today: "Graph") -> dict[str, str]:
        """Today's id for each step that still exists. Where the author gives the ids, it is the same."""
        if self.format != today.format or self.format == "python":
            return self.successors if self.format == today.format else {}
        unloadable = isinstance(self.nodes, Nodes) and self.nodes.unloadable
        ids = (id for id in today.own_steps() if unloadable or id in self.nodes)
        return {id: id for id in ids if unloadable or type(self.nodes[id]).kind == type(today.nodes[id]).kind}

    @cached_property
    def hash(self) -> str:
        return hashlib.blake2b(f"{self.format}\n{self.name}\n{self.source}".encode(), digest_size=8).hexdigest()
