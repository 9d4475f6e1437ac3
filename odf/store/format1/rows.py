"""Format 1's rows as objects. `old` is a row's data as it was, and `new` its pieces in format 2."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from odf.store.database import Link
from odf.store.format1.outlines import Outline, read_outline

Data = dict[str, Any]
FAILED, RUNNING, READY, WAITING, HELD = range(5)
NORMAL, EXEMPT, STANDING, PASSING = range(4)
FINAL = ("COMPLETED", "ABORTED")
UNDO = "(undo)"


@dataclass(slots=True, eq=False)
class Txn:
    id: int
    status: str
    hold: str | None
    live: int
    stranded: int
    ended: float | None
    root_id: int
    parent_id: int | None
    old: Data
    new: Data = field(default_factory=dict)
    seed: str = ""
    children: list["Txn"] = field(default_factory=list)
    records: list["Record"] = field(default_factory=list)

    @property
    def is_open(self) -> bool:
        return bool(self.live) or self.status not in FINAL

    @property
    def own_status(self) -> str:
        return str(self.old.get("before", self.status))

    def members(self) -> list["Txn"]:
        """This one and all that were split from it, parents first."""
        found = [self]
        for member in found:
            found += member.children
        return found


class Line(NamedTuple):
    """Of the history. The `detail` of a record's start is the digest of its first variables."""

    id: int
    record_id: int
    kind: str
    process: str
    step: str
    time: float
    detail: Any


@dataclass(slots=True, eq=False)
class Record:
    """`seed` is the one that its main token has, or had last as far as can be told."""

    id: int
    process: str
    definition: str
    ended: float | None
    txn: Txn
    seed: str
    lines: list[Line] = field(default_factory=list)
    tokens: list["Token"] = field(default_factory=list)
    fallbacks: set[str] = field(default_factory=set)

    def origin(self, node: str) -> str:
        """The step that a fallback stands in for. The steps of a `Handle` are named alike, but are their own."""
        served, _, name = node.rpartition(">")
        return self.origin(served) if served and name in self.fallbacks else node


@dataclass(slots=True, eq=False)
class Token:
    id: int
    process: str
    node: str
    state: int
    due: float | None
    wait_key: str | None
    version: int
    attempt: int
    pending: int
    role: int
    parent_id: int | None
    seed: str
    old: Data
    record: Record
    new: Data = field(default_factory=dict)
    children: list["Token"] = field(default_factory=list)

    @property
    def rewinds(self) -> bool:
        """Whether `Compensate` has undone steps for it. A BPMN compensation event left the same note, to no purpose."""
        return "undone" in self.old and "recovery" in self.old


class Undo(NamedTuple):
    id: int
    record_id: int
    seed: str
    definition: str
    node: str
    scope: str
    input: str
    result: str
    taken_by: int | None


class Error(NamedTuple):
    id: int
    record_id: int
    process: str
    step: str
    type: str
    code: str
    message: str
    trace: str
    input: str
    time: float
    resolution: str | None


@dataclass(eq=False)
class Family:
    """A transaction and all below it, independent or not. Of one that has completed, only `txns` is read."""

    top: Txn
    txns: dict[int, Txn]
    records: dict[int, Record] = field(default_factory=dict)
    tokens: dict[int, Token] = field(default_factory=dict)
    undos: dict[int, Undo] = field(default_factory=dict)
    errors: dict[int, Error] = field(default_factory=dict)
    added: defaultdict[str, list[Data]] = field(default_factory=lambda: defaultdict(list))
    """New rows, by table."""
    statuses: Counter[str] = field(default_factory=Counter)
    """How the counts of transactions change."""


class Source:
    """What the conversion needs of the database as a whole."""

    def __init__(self, link: Link) -> None:
        self.link = link
        self.outline = lru_cache(maxsize=256)(self._outline)
        self._numbers: Iterator[int] = iter(())

    def number(self) -> int:
        """A new id."""
        while (number := next(self._numbers, None)) is None:
            self._numbers = iter(self.link.numbers(256))
        return number

    @cached_property
    def undoable(self) -> set[tuple[str, str]]:
        """The steps that are known to have an undo, by process. Only the code could name them all."""
        sql = "SELECT DISTINCT process, node FROM {undo} JOIN {definition} ON hash = definition WHERE scope <> 'mark'"
        return set(self.link.all(sql))

    def _outline(self, definition: str) -> Outline:
        [row] = self.link.all("SELECT process, format, source FROM {definition} WHERE hash = ?", definition)
        return read_outline(*row)
