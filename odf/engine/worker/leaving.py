"""During a rolling deploy, a worker leaves alone the steps that its code lacks and another's has."""

from typing import TYPE_CHECKING

import orjson

from odf.engine.commit.changes import Changes
from odf.engine.commit.rows import READY, WAITING, Token
from odf.engine.definition.graph import Missing
from odf.store import Link

if TYPE_CHECKING:
    from odf.engine.engine import Engine

_PLACE = "(SELECT d.definition FROM {record} d WHERE d.id = t.record_id) || ' ' || t.node"
_PENDING = f"""
    SELECT r.definition, t.node, count(*) FROM (
        SELECT record_id, node FROM {{token}} WHERE state = {READY}
        UNION ALL SELECT record_id, node FROM {{token}} WHERE due <= ? AND state = {WAITING}
    ) t JOIN {{record}} r ON r.id = t.record_id WHERE NOT (r.definition {{in}}) GROUP BY 1, 2"""


class Leaving:
    """`places` are a definition's hash and a step's id, with a space between."""

    def __init__(self) -> None:
        self.places: frozenset[str] = frozenset()

    def but(self, condition: str, *parameters: object) -> tuple[str, tuple[object, ...]]:
        """A condition on tokens, called `t`, without those that are left."""
        places = sorted(self.places)
        return (f"{condition} AND NOT ({_PLACE} {{in}})", (*parameters, places)) if places else (condition, parameters)

    def leaves(self, changes: Changes, token: Token, worker: int) -> bool:
        """For a ready token at a step that is missing."""
        if not changes.engine.catalog.is_for_others(changes.link, changes.graph(token)):
            return False
        self._keep(changes, worker, self.places | {_place(token)})
        return True

    def note_timers(self, changes: Changes, worker: int) -> None:
        """Those that this commit has put off, since their steps are missing."""
        if places := set(map(_place, changes.notes.get(Missing, ()))):
            self._keep(changes, worker, self.places | places)

    def review(self, changes: Changes, worker: int) -> None:
        """The worker that had the code may be gone."""
        catalog = changes.engine.catalog
        graphs = {place: catalog.by_hash[place.partition(" ")[0]] for place in self.places}
        self._keep(
            changes, worker, frozenset(one for one in graphs if catalog.is_for_others(changes.link, graphs[one]))
        )

    def _keep(self, changes: Changes, worker: int, places: frozenset[str]) -> None:
        changes.link.run("UPDATE {worker} SET leaves = ? WHERE id = ?", orjson.dumps(sorted(places)).decode(), worker)
        self.places = places


def _place(token: Token) -> str:
    return f"{token.record.definition} {token.node}"


def left_by_all(engine: "Engine", link: Link, workers: list[int]) -> dict[str, int]:
    """By process, the ready steps and due timers that all these workers leave alone, or without any, this code."""
    lists = [set(orjson.loads(text)) for text in link.column("SELECT leaves FROM {worker} WHERE id {in}", workers)]
    catalog, counts = engine.catalog, dict[str, int]()
    own = [] if lists else [graph.hash for graph in catalog.graphs.values()]
    if (lists and not set.intersection(*lists)) or not link.value(
        "SELECT 1 FROM {definition} WHERE NOT (hash {in})", own
    ):
        return {}
    for definition, step, count in link.all(_PENDING, engine.clock.time() + Missing.PUT_OFF, own):
        graph = catalog.by_hash[definition]
        is_missing = not lists and isinstance(graph.nodes[step], Missing) and catalog.is_for_others(link, graph)
        if is_missing or (lists and all(f"{definition} {step}" in one for one in lists)):
            counts[graph.name] = counts.get(graph.name, 0) + count
    return counts
