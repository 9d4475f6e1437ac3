"""An earlier definition of a Python process: its own names and edges, and today's code for the same steps."""

from typing import TYPE_CHECKING

from odf.engine.definition.compiler import compile_process
from odf.engine.definition.graph import Graph, Missing, Node
from odf.engine.definition.matching import Outline, match, plain
from odf.engine.definition.steps import TaskNode

if TYPE_CHECKING:
    from odf.engine.engine import Engine


def restore_process(engine: "Engine", name: str, source: str, current: Graph | None) -> Graph:
    old = Outline.of(source)
    today, successors = _under_old_names(engine, old, current) if current and current.process else (None, {})
    others, edges = (today.nodes, today.next) if today else ({}, {})

    def node_for(id: str, kind: str) -> Node:
        if id in successors:
            return others[id]
        revived = engine.revivers[kind](id, old.traits.get(id, {})) if kind in engine.revivers else None
        return revived or _namesake(engine, old, id, current) or Missing(id, kind)

    nodes = {id: node_for(id, kind) for id, kind in old.kinds.items()}
    # Today's other nodes come along, since a step's recovery is today's too and may lead to them.
    edges = edges | {id: tuple(exits) for id, exits in old.next.items()}
    graph = Graph(name, old.start, others | nodes, edges, "python", source, successors=successors)
    graph.inside = {id: old.trait(id, "inside") for id in graph.nodes if id in old.kinds}
    return graph


def _under_old_names(engine: "Engine", old: Outline, current: Graph) -> tuple[Graph, dict[str, str]]:
    """Today's process with its steps called as they were, and for each of those names, today's."""
    assert current.process
    new = Outline.of(current.source)
    names = {id: f"{id} (new)" for id in new.kinds if id in old.kinds and ">" not in id}
    names |= {id: was for was, id in match(old, new).items()}
    renamed = current
    if any(id != was for id, was in names.items()):
        renamed = _compiled_again(engine, current, names)
    both = zip(Outline.of(renamed.source).kinds.items(), new.kinds, strict=True)
    return renamed, {was: id for (was, kind), id in both if old.kinds.get(was) == kind}


def _compiled_again(engine: "Engine", current: Graph, names: dict[str, str]) -> Graph:
    assert current.process
    graph = compile_process(engine, current.process, names)
    for node in graph.nodes.values():
        node.recoveries += current.last_resorts
    return graph


def _namesake(engine: "Engine", old: Outline, id: str, current: Graph | None) -> Node | None:
    """One task was at several places, and it is not known which is which. For its code, any will do."""
    for node in current.nodes.values() if current and current.process and old.kinds[id] == "task" else ():
        if isinstance(node, TaskNode) and node.kind == "task" and node.id == plain(id) and ">" not in id:
            assert current
            names = {other: f"{other} (new)" for other in current.nodes if ">" not in other} | {node.id: id}
            return _compiled_again(engine, current, names).nodes[id]
    return None
