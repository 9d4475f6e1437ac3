"""Finds a parallel join that can never fire."""

from collections.abc import Iterator
from itertools import combinations, permutations

from odf.bpmn.catching import WatchingEvent
from odf.bpmn.gateways import Join, Split
from odf.bpmn.reader.document import Tag
from odf.bpmn.reader.draft import Draft
from odf.bpmn.reader.flows import Flow


def warn_if_stuck(draft: Draft, tag: Tag, join: Join, flows: list[Flow], starts: list[list[str]]) -> None:
    """Two flows can only both have a token if some fork leads to one by one way, and to the other by another."""
    begun = {node for way in starts for start in way for node in draft.model.after(start)}
    reached = set[int]().union(*(join.reach.get(node, ()) for node in begun))
    names = [f"'{flow.source.id}'" for flow in flows]
    together = {
        frozenset((first, second))
        for ways in (*starts, *_forks(draft, begun))
        for one, other in permutations(ways, 2)
        for first in join.reach.get(one, ())
        for second in join.reach.get(other, ())
    }
    if never := [name for via, name in enumerate(names) if via not in reached]:
        draft.warn(tag, f"this join can never fire, since nothing comes to it from {never[0]}")
    elif apart := next((pair for pair in combinations(range(join.flows), 2) if frozenset(pair) not in together), None):
        why = f"a record comes from {names[apart[0]]} or from {names[apart[1]]}, never from both"
        draft.warn(tag, f"this join can never fire, since {why}; use an exclusive or an inclusive gateway")


def _forks(draft: Draft, nodes: set[str]) -> Iterator[list[str]]:
    """An event that interrupts nothing may also start its own way more than once."""
    model = draft.model
    for id in nodes:
        node, exits = model.nodes[id], list(filter(None, model.next[id]))
        beside = [one for one in exits if isinstance(event := model.nodes[one], WatchingEvent) and not event.interrupts]
        if beside or (isinstance(node, Split) and node.forks):
            yield exits + beside
