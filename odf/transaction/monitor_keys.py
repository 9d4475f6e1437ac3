"""How a monitor's keys are stored, and under which name, so that it still knows them after a rename."""

from collections.abc import Mapping
from dataclasses import dataclass
from hashlib import sha256

from odf.core import OdfFrameworkException
from odf.core.failure import text_of
from odf.engine import MAX_KEY, Changes, Engine, TaskNode, lookups
from odf.store import Link

_CELL = "monitors"


@dataclass(frozen=True, slots=True)
class KeyScope:
    """The `name` that a monitor's keys are kept under. `task` is its class's, and `heir_of` a process that is gone."""

    name: str
    task: str
    heir_of: str | None = None

    @property
    def of_copies(self) -> str:
        return f"{self.name}/copies"

    def remember(self, changes: Changes, process: str) -> None:
        if changes.peek(_CELL).get(process) != [self.name, self.task]:
            known = changes.cell(_CELL).value
            known.pop(self.heir_of or process, None)
            known[process] = [self.name, self.task]


def scope_of(engine: Engine, link: Link, process: str, node: TaskNode) -> KeyScope:
    """A new process takes over the keys of one that is gone, if each is the only one with this monitor's class."""
    known, task = lookups.cells.value(link, _CELL), node.step.task.__name__
    if process in known:
        return KeyScope(known[process][0], task)
    graphs = engine.catalog.graphs
    gone = [name for name, (_, its) in known.items() if its == task and name not in graphs]
    polls = [graph.nodes[one] for name, graph in graphs.items() if name not in known for one in graph.standing]
    if len(gone) == sum(isinstance(one, TaskNode) and one.step.task.__name__ == task for one in polls) == 1:
        return KeyScope(known[gone[0]][0], task, gone[0])
    name = f"{process}/(monitor)"
    while name in (its for its, _ in known.values()):  # a process that had this name has taken its keys along
        name += "+"
    return KeyScope(name, task)


def stored_key(key: object) -> str:
    """A key as any database can index it: escaped, and with a digest for its tail if it is long."""
    if key is None or key == "" or isinstance(key, Mapping) or _prints_its_address(key):
        raise OdfFrameworkException(
            f"poll gave {text_of(repr(key), 80)} as a key, which doesn't tell one input from another;"
            " give Input(key, variables) with a text that only this input has"
        )
    text = text_of(key, 1_000_000)
    return text if len(text) <= MAX_KEY else f"{text[:400]}...{sha256(text.encode()).hexdigest()}"


def _prints_its_address(key: object) -> bool:
    return type(key).__str__ is object.__str__ and type(key).__repr__ is object.__repr__
