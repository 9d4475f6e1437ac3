"""Turns a `Process` into a graph. Features add step kinds and decorators to the engine."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import orjson

from odf.core import BotTask, Process, Step, TaskRunner, UsageError
from odf.core.clock import seconds
from odf.engine.commit.deadlines import Moment
from odf.engine.definition.graph import Graph, Node
from odf.engine.definition.matching import plain
from odf.engine.definition.steps import TaskNode

if TYPE_CHECKING:
    from odf.engine.engine import Engine

Exit = tuple[str, int]
"""A node's exit that is still to be connected."""
StepKind = Callable[["Builder", Any, Iterator[Any]], tuple[str, list[Exit]]]
"""Adds the nodes of one step, and returns their entry and loose exits. It may take later steps from the iterator."""
_METHODS = {
    "should_run": ["self"],
    "reconcile": ["self"],
    "compensate": ["self", "result"],
    "handle_exception": ["self", "logic", "error"],
}


class Builder:
    """Collects the nodes and edges of one Python process while it is compiled."""

    def __init__(self, engine: "Engine", process: Process, names: Mapping[str, str] | None = None) -> None:
        self.engine, self.process = engine, process
        self._names, self._taken = names or {}, set[str]()
        self.nodes: dict[str, Node] = {}
        self.next: dict[str, list[str | None]] = {}
        self.standing: list[str] = []
        self.due: Callable[[str], Moment | None] | None = None
        self.warnings: list[str] = []
        self.within: list[Node] = []
        """While a step's fallbacks or handlers are added: that step, and those that it serves in turn."""

    def unique(self, name: str) -> str:
        return self.numbered(f"{self.within[-1].id}>{name}" if self.within else name)

    def numbered(self, name: str) -> str:
        """The id that it has today, or else the one that an earlier definition knows it by."""
        count = 1
        while (node_id := name if count == 1 else f"{name}#{count}") in self._taken:
            count += 1
        self._taken.add(node_id)
        return self._names.get(node_id, node_id)

    def add(self, node: Node, exits: int = 1) -> str:
        self.nodes[node.id], self.next[node.id] = node, [None] * exits
        return node.id

    def task(
        self, step: Step, kind: Callable[..., TaskNode] = TaskNode, exits: int = 1, id: str | None = None
    ) -> TaskNode:
        """Add a bot task's node, with all that the engine's decorators put on it."""
        with naming(f"task {step.task.__name__}"):
            node = kind(self.unique(id or step.name or step.task.__name__), step, self.engine.container)
            namesake = self.nodes.get(plain(node.id))
            if isinstance(namesake, TaskNode) and namesake.name != node.name and not self._names:
                raise UsageError(
                    f"{namesake.name} is also a step named '{namesake.id}', and records in flight know their step by"
                    " its name; give one of them another with Step(..., name=)"
                )
            self.add(node, exits)
            for decorate in self.engine.decorators:
                decorate(self, node)
        return node

    def fallible(self, node: Node, exits: int = 1) -> str:
        """Add a node that is no task's, and can fail."""
        self.add(node, exits)
        for guard in self.engine.guards:
            guard(self, node)
        return node.id

    @contextmanager
    def serving(self, node: Node) -> Iterator[None]:
        """Add nodes that belong to `node`, and are named after it."""
        self.within.append(node)
        yield
        self.within.pop()

    def connect(self, exits: list[Exit], target: str | None) -> None:
        for node_id, place in exits:
            self.next[node_id][place] = target

    def sequence(self, steps: Sequence[Any], loose: list[Exit]) -> list[Exit]:
        """Add steps one after another behind the exits `loose`, and return the last one's."""
        if isinstance(steps, str) or not isinstance(steps, Sequence):
            raise UsageError(f"steps are given as a list, not as {steps!r}")
        remaining = iter([as_step(step) for step in steps])
        for step in remaining:
            entry, exits = self.kind_of(step)(self, step, remaining)
            self.connect(loose, entry)
            loose = exits
        return loose

    def kind_of(self, step: Any) -> StepKind:
        for kind in (step.task if isinstance(step, Step) else type(step)).__mro__:
            if kind in self.engine.step_kinds:
                return self.engine.step_kinds[kind]
        raise UsageError(f"{step!r} is not a step: give a BotTask class, a Step, a ManualTask, or a step such as When")

    def edges(self) -> dict[str, tuple[str | None, ...]]:
        return {node_id: tuple(exits) for node_id, exits in self.next.items()}


@contextmanager
def naming(where: str) -> Iterator[None]:
    """A context that puts `where` before the message of a wrong declaration."""
    try:
        yield
    except (UsageError, ValueError) as error:
        raise UsageError(f"{where}: {error}") from None


def as_step(step: Any) -> Any:
    """A task's class as a `Step`, and any other step as it is. Refuses a wrong declaration."""
    if isinstance(step, BotTask):
        raise UsageError(f"a step is a task's class: write {type(step).__name__}, without brackets")
    step = Step(step) if isinstance(step, type) and issubclass(step, BotTask) else step
    if isinstance(step, Step):
        if not (isinstance(step.task, type) and issubclass(step.task, BotTask)):
            raise UsageError(f"Step takes a BotTask class, not {step.task!r}")
        if step.task.run is BotTask.run and step.task.runner is TaskRunner:
            raise UsageError(f"task {step.task.__name__} has no run method")
        if inspect.isabstract(step.task):
            missing = ", ".join(sorted(step.task.__abstractmethods__))  # type: ignore[attr-defined]
            raise UsageError(f"task {step.task.__name__} lacks {missing}")
        _check_methods(step.task)
    return step


def _check_methods(task: type[BotTask]) -> None:
    """A wrong signature would otherwise show only when something has failed, or has to be undone."""
    for name, arguments in _METHODS.items():
        if inspect.isfunction(method := inspect.getattr_static(task, name)):
            try:
                inspect.signature(method, follow_wrapped=False).bind(*arguments)
            except TypeError:
                raise UsageError(f"task {task.__name__}: write `def {name}({', '.join(arguments)})`") from None


def add_task(builder: Builder, step: Step, later: Iterator[Any]) -> tuple[str, list[Exit]]:
    """Compile a plain task. Returns its node's id, and the exits that are still to be connected."""
    node = builder.task(step)
    return node.id, [(node.id, 0)]


def compile_process(engine: "Engine", process: Process, names: Mapping[str, str] | None = None) -> Graph:
    """Turn a `Process` into the graph that the engine runs. `names` gives steps their earlier names."""
    if not isinstance(process, Process):
        raise UsageError(f"odf_processes must return a list of Process, and gave {process!r}")
    with naming(f"process '{process.name}'"):
        if not isinstance(process.name, str) or not process.name.strip():
            raise UsageError("its first argument is its name, as text")
        if process.input is not None and not hasattr(process.input, "model_validate"):
            raise UsageError(f"input is a pydantic model class, not {process.input!r}")
        if not process.steps:
            raise UsageError("it has no steps")
        if process.concurrency is not None and (type(process.concurrency) is not int or process.concurrency < 1):
            raise UsageError(f"concurrency is a whole number from 1, not {process.concurrency!r}")
        with naming("saves"):
            saves = None if process.saves is None else seconds(process.saves)
        builder = Builder(engine, process, names)
        builder.next[""] = [None]
        builder.sequence(process.steps, [("", 0)])
        start = builder.next.pop("")[0]
        for finish in engine.finishers:
            finish(builder)
    kinds = {node_id: node.kind for node_id, node in builder.nodes.items()}
    inside = {node_id: node.inside for node_id, node in builder.nodes.items()}
    traits = {node_id: node.traits | {"inside": node.inside} for node_id, node in builder.nodes.items()}
    source = orjson.dumps({"start": start, "next": builder.next, "kinds": kinds, "traits": traits}).decode()
    standing = tuple(builder.standing)
    return Graph(
        process.name,
        start,
        builder.nodes,
        builder.edges(),
        "python",
        source,
        process.concurrency,
        standing,
        process.input,
        builder.warnings,
        due=builder.due,
        saves=saves,
        process=process,
        inside=inside,
    )
