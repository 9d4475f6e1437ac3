"""The graphs that this engine knows: today's by name, and every stored one by hash."""

from collections.abc import Callable
from difflib import get_close_matches

from odf.core import UsageError
from odf.core.failure import text_of
from odf.engine.definition.graph import Graph, Node, Nodes
from odf.store import Database, Link


class _ByHash(dict[str, Graph]):
    def __init__(self, restore: Callable[[str], Graph]) -> None:
        self._restore = restore

    def __missing__(self, digest: str) -> Graph:
        return self.setdefault(digest, self._restore(digest))


class Catalog:
    def __init__(self, database: Database, everywhere: Node) -> None:
        self._database, self._everywhere = database, everywhere
        self.graphs: dict[str, Graph] = {}
        self.by_hash = _ByHash(self._restore)
        self.restorers: dict[str, Callable[[str, str, Graph | None], Graph]] = {}
        """By format: makes a graph from a process's name, its stored source and today's graph of that name."""
        self.names: list[str] = []
        """Today's processes, then those that only the database remembers."""

    def add(self, graph: Graph) -> None:
        if graph.name in self.graphs:
            raise UsageError(f"two processes are named '{graph.name}'")
        self.graphs[graph.name] = self.by_hash[graph.hash] = self._complete(graph)

    def get(self, name: str) -> Graph:
        if name not in self.graphs:
            raise unknown("process", name, list(self.graphs))
        return self.graphs[name]

    def register(self) -> None:
        """Store the definitions that the database has not seen."""
        stored = self.read_names()
        if new := [(g.hash, g.name, g.format, g.source) for g in self.graphs.values() if g.hash not in stored]:
            with self._database.write() as link:
                number = (link.value("SELECT max(number) FROM {definition}") or 0) + 1
                columns, rows = ("hash", "process", "format", "source", "number"), [(*row, number) for row in new]
                link.insert("definition", columns, rows, "ON CONFLICT DO NOTHING")

    def read_names(self) -> dict[str, str]:
        """Returns each stored definition's process."""
        with self._database.read() as link:
            stored = dict[str, str](link.all("SELECT hash, process FROM {definition}"))
        self.names = list(dict.fromkeys([*self.graphs, *stored.values()]))
        return stored

    def is_for_others(self, link: Link, graph: Graph) -> bool:
        """Whether it is newer than this code, or a worker's own. A step that is missing from it is then no error."""
        own = [self.graphs[graph.name]] if graph.name in self.graphs else self.graphs.values()
        latest = "SELECT max(number) FROM {definition} WHERE hash {in}"
        sql = f"SELECT 1 FROM {{definition}} WHERE hash = ? AND number > ({latest})"
        is_newer = link.value(sql, graph.hash, [one.hash for one in own])
        return graph not in own and bool(is_newer or self.has_worker(link, graph))

    def has_worker(self, link: Link, graph: Graph) -> bool:
        return any(graph.hash in definitions for definitions in link.column("SELECT definitions FROM {worker}"))

    def _restore(self, digest: str) -> Graph:
        with self._database.read() as link:
            [(name, kind, source)] = link.all("SELECT process, format, source FROM {definition} WHERE hash = ?", digest)
        try:
            graph = self.restorers[kind](name, source, self.graphs.get(name))
        except Exception as error:  # such as a binding that is gone. Each of its records fails, and harms no other
            nodes = Nodes()
            nodes.unloadable = text_of(error, 500)
            graph = Graph(name, None, nodes, {}, kind, source)
        graph.hash = digest
        return self._complete(graph)

    def _complete(self, graph: Graph) -> Graph:
        graph.nodes = graph.nodes if isinstance(graph.nodes, Nodes) else Nodes(graph.nodes)
        graph.nodes[self._everywhere.id] = self._everywhere
        return graph


def unknown(what: str, name: str, known: list[str]) -> UsageError:
    """The error for a name that is not among the `known`, with the nearest as a hint."""
    close = get_close_matches(name, known, 1)
    hint = f"did you mean '{close[0]}'?" if close else f"there are: {', '.join(known) or 'none'}"
    return UsageError(f"no {what} is named '{name}'; {hint}")
