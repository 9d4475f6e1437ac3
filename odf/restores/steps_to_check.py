"""Which steps may have happened since a backup, and would do harm if they ran again."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache

from odf.core.view import View
from odf.engine import UNDO, Engine, Graph, Node, lookups
from odf.flow.calls import Caller
from odf.store import Link
from odf.transaction.restart import Watches

_AROUND_CHILDREN = ("process", "subprocess", "boundaries")

Place = tuple[Graph, str]


class StepToCheck(View):
    """A step that must not run twice, because it is not `repeatable` or is `undoable`.

    `at` counts the live records that stand at it, and `ahead` those that may still come to it. With `new_input`, a
    monitor or a schedule may bring further records to it.
    """

    process: str
    step: str
    repeatable: bool
    undoable: bool
    at: int
    ahead: int
    new_input: bool


def processes_with_work(engine: Engine, link: Link) -> list[str]:
    """Those that have live records, a monitor or a schedule. Deliveries of alerts are not the use case's own work."""
    fed = [name for name, graph in engine.catalog.graphs.items() if _inlets(graph)]
    return sorted({*lookups.workload.live_processes(link), *fed})


def steps_to_check(engine: Engine, link: Link) -> list[StepToCheck]:
    nodes: dict[tuple[str, str], Node] = {}

    @cache
    def reached(graph: Graph, start: str, is_open: bool) -> set[tuple[str, str]]:
        found = {(one.name, id): one.nodes[id] for one, id in _reach(engine, graph, start, is_open)}
        delicate = {step: node for step, node in found.items() if node.undoes or not node.repeatable}
        nodes.update(delicate)
        return set(delicate)

    at, ahead = Counter[tuple[str, str]](), Counter[tuple[str, str]]()
    for places, records in _count_places(link).items():
        graphs = [(engine.catalog.by_hash[definition], node, bool(is_open)) for definition, node, is_open in places]
        here = {(graph.name, node) for graph, node, _ in graphs}
        for step in set[tuple[str, str]]().union(*(reached(*place) for place in graphs)):
            (at if step in here else ahead)[step] += records
    today = engine.catalog.graphs.values()
    fed = {step for graph in today for inlet in _inlets(graph) for step in reached(graph, inlet, False)}
    return [
        StepToCheck(
            process=step[0], step=step[1], repeatable=node.repeatable, undoable=node.undoes, at=at[step],
            ahead=ahead[step], new_input=step in fed,
        )
        for step, node in sorted(nodes.items())
    ]  # fmt: skip


def _count_places(link: Link) -> Counter[frozenset[tuple[str, str, bool]]]:
    """How many records stand at each set of places. A BPMN record may be in several, and counts once."""
    places = defaultdict[int, set[tuple[str, str, bool]]](set)
    for record, definition, node, is_open in lookups.workload.live_places(link):
        places[record].add((definition, node, is_open))
    return Counter(map(frozenset, places.values()))


def _inlets(graph: Graph) -> list[str]:
    """Where records start with nobody's doing."""
    if graph.start and (graph.standing or Watches in graph.nodes[graph.start].parts):
        return [graph.start, *graph.standing]
    return list(graph.standing)


def _reach(engine: Engine, graph: Graph, start: str, is_open: bool) -> set[Place]:
    """All that may follow. Inside an open scope, its own tokens tell how far the work has come."""
    if start == UNDO:  # it may be undoing any step, and then start over
        todo, reached = [(graph, id) for id in graph.nodes if id != UNDO], set[Place]()
    elif is_open and graph.nodes[start].kind in _AROUND_CHILDREN:
        todo, reached = [*_exits(graph, start), *_inside(engine, graph, start, is_open)], {(graph, start)}
    else:
        todo, reached = [(graph, start)], set()
    while todo:
        if (place := todo.pop()) not in reached:
            reached.add(place)
            todo += [*_exits(*place), *_inside(engine, *place)]
    return reached


def _exits(graph: Graph, id: str) -> Iterator[Place]:
    """The next steps, and this one's fallbacks and handlers. A fallback leaves as the step that it serves."""
    served = graph.nodes[id].stands_in_for
    yield from ((graph, one) for one in graph.next.get(served.id if served else id, ()) if one)
    yield from ((graph, one) for one in graph.nodes if one.startswith(f"{served.id if served else id}>"))


def _inside(engine: Engine, graph: Graph, id: str, is_open: bool = False) -> Iterator[Place]:
    """What a call or a BPMN element starts below itself. One that is open has started its entries already."""
    node = graph.nodes[id]
    if isinstance(node, Caller) and (called := engine.catalog.graphs.get(node.process)) and called.start:
        yield called, called.start
    if graph.format == "python":
        return
    from odf.bpmn.loops import LoopActivity, MultiInstance  # the package is imported only by use cases that have models
    from odf.bpmn.model import Element
    from odf.bpmn.scopes import HostElement, Scope, Starter

    below = list[str]()
    if isinstance(node, Element):
        below += [one.id for one in (*node.catchers, node.compensator) if one]
    if isinstance(node, HostElement) and not is_open:
        below += [*node.entries, *(one.id for one in node.watchers)]
    if isinstance(node, Scope):
        below += [one.id for one in node.starters]
    if isinstance(node, Starter):
        below.append(node.scope)
    if isinstance(node, LoopActivity | MultiInstance):
        below.append(node.body)
    yield from ((graph, one) for one in below)
