"""What the engine asks of a database. Each dialect fills in the rest.

Statements are written once, in the SQL that all dialects share, with `?` for parameters and these marks:
`{token}` and the like for the use case's tables, `id {in}` for a test against a list parameter, and the dialect's
own `words`.
"""

import re
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from queue import Empty, SimpleQueue
from typing import Any, ClassVar

from odf.core import Clock, OdfFrameworkException, UsageError

Row = tuple[Any, ...]
LINKS = 8
"""So many threads read at once, and so many more write. One that has a link already never waits for another."""
_LONGEST_WAIT = 60


def storable(value: Any) -> Any:
    """For PostgreSQL, whose text can't hold NUL. A truth value goes as a digit, which suits integer and boolean."""
    if type(value) is str:
        return value.replace("\0", "\N{SYMBOL FOR NULL}")
    return str(int(value)) if type(value) is bool else value


class Contention(OdfFrameworkException):
    """Another writer was in the way. Nothing was written, so try again."""


class Outage(OdfFrameworkException):
    """The database is out of reach or full. A commit that was under way may or may not have happened."""


class Link(ABC):
    """One connection, used by one thread at a time."""

    def __init__(self, database: "Database", raw: Any) -> None:
        self.database, self.raw = database, raw

    @abstractmethod
    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> Any:
        """Run a statement with marks in it, and return the driver's cursor."""

    def send(self, sql: str, parameters: Sequence[Any]) -> Any:
        """The same for a statement that is in the database's own terms already."""
        return self.raw.execute(sql, parameters)

    @abstractmethod
    def insert(self, table: str, columns: tuple[str, ...], rows: Sequence[Row], conflict: str = "") -> None:
        """Add many rows. `conflict` is an `ON CONFLICT` clause, in which the stored row is `old`."""

    @abstractmethod
    def update(self, table: str, columns: tuple[str, ...], rows: Sequence[Row]) -> None:
        """Change many rows, each found by its first column."""

    @abstractmethod
    def numbers(self, count: int) -> Sequence[int]:
        """Ids that were never used, in rising order."""

    @abstractmethod
    def highest_number(self) -> int:
        """No id is above this."""

    @abstractmethod
    def skip_numbers(self, highest: int) -> None:
        """Rows were brought in from elsewhere: give out only ids above theirs."""

    def lock_families(self, roots: list[int]) -> None:
        """Lock these root transactions until the commit, and raise their versions."""
        self.run("UPDATE {txn} SET version = version + 1 WHERE id {in}", roots)

    @abstractmethod
    def family_versions(self, roots: list[int]) -> dict[int, int]:
        """Lock those that exist, and return their versions as they are."""

    def locked_families(self, roots: list[int]) -> set[int]:
        """Those that another writer holds. This one then holds the rest."""
        return set()

    def lock_name(self, name: str) -> None:  # noqa: B027
        """Keep other writers who ask for `name` out until the commit. Idle where one writer locks all."""

    def try_name(self, name: str) -> bool:
        """The same, but False at once if another writer has it."""
        return True

    def announce(self) -> None:  # noqa: B027
        """Tell other machines, at the commit, that there is new work. Idle where workers poll."""

    def is_open(self) -> bool:
        """False if the server has hung up on this idle link."""
        return True

    def stream(self, sql: str) -> Iterator[Row]:
        """A result of any length, in little memory. The link is busy until its end."""
        yield from self.execute(sql)

    def all(self, sql: str, *parameters: Any) -> list[Row]:
        rows: list[Row] = self.execute(sql, parameters).fetchall()
        return rows

    def column(self, sql: str, *parameters: Any) -> list[Any]:
        return [row[0] for row in self.all(sql, *parameters)]

    def value(self, sql: str, *parameters: Any) -> Any:
        rows = self.all(sql, *parameters)
        return rows[0][0] if rows else None

    def run(self, sql: str, *parameters: Any) -> int:
        return int(self.execute(sql, parameters).rowcount)


class Presence(ABC):
    """How workers tell that another is alive, whatever its tasks are doing."""

    @abstractmethod
    def join(self, worker: int) -> None: ...

    @abstractmethod
    def leave(self) -> None: ...

    @abstractmethod
    def dead(self, workers: list[int]) -> list[int]: ...


class _Words(dict[str, str]):
    def __missing__(self, table: str) -> str:
        return self["odf_"] + table


def _turns() -> SimpleQueue[None]:
    """A semaphore that costs a tenth of `threading`'s."""
    turns = SimpleQueue[None]()
    for _ in range(LINKS):
        turns.put(None)
    return turns


class Database(ABC):
    """One use case's tables in a database, and a pool of links to it."""

    name: ClassVar[str]
    words: ClassVar[dict[str, str]]

    def __init__(self, code: str) -> None:
        self.code = code
        self.clock = Clock()
        """The real time, as all who use this database should see it."""
        self.refuse_other_codes = False
        """Set when the code came from a folder's name, so that renaming the folder can't hide its data."""
        self.warnings: list[str] = []
        """For whoever opens it."""
        self._words = _Words(self.words, odf_=f"odf_{code}_")
        self._statements: dict[str, str] = {}
        self._idle: list[Link] = []
        self._reading_turns, self._writing_turns, self._holders = _turns(), _turns(), set[int]()

    @abstractmethod
    def connect(self) -> Link:
        """A new link in autocommit mode."""

    @abstractmethod
    def transaction(self, link: Link) -> AbstractContextManager[None]:
        """Begin a write, and commit it durably or roll it back."""

    @abstractmethod
    def explain(self, error: Exception) -> Exception | None:
        """A driver's error as `Contention`, `Outage` or `UsageError`, or `None` if the statement is to blame."""

    @abstractmethod
    def has_table(self, link: Link, name: str) -> bool: ...

    @abstractmethod
    def table_names(self, link: Link) -> list[str]: ...

    @abstractmethod
    def presence(self) -> Presence: ...

    def codes(self, link: Link) -> list[str]:
        """Of all the use cases in this database."""
        return [found[1] for name in self.table_names(link) if (found := re.fullmatch("odf_([a-z0-9_]+)_meta", name))]

    def prepare(self, link: Link) -> None:
        """Called before migrating, once the database is known not to be from a newer release."""
        codes = self.codes(link)
        if self.refuse_other_codes and codes and self.code not in codes:
            raise UsageError(
                f"{self} holds the use case '{codes[0]}'; set code={codes[0]} to go on with its data,"
                " or another code to start anew"
            )
        for code in codes if self.code not in codes else ():
            if busy := link.value(f"SELECT count(*) FROM odf_{code}_txn WHERE ended IS NULL AND standing = 0"):
                said = f"{self} has {busy:,} open transactions under code={code}, and '{self.code}' starts beside them"
                self.warnings.append(f"{said} with none. To go on with those, set code={code}")

    def listen(self, wake: Callable[[], None]) -> Callable[[], None]:
        """Call `wake` when another process announces work. Returns how to stop."""
        return lambda: None

    def render(self, sql: str) -> str:
        """The statement in the driver's terms."""
        if (rendered := self._statements.get(sql)) is None:
            rendered = self._statements[sql] = self.translate(sql.format_map(self._words))
        return rendered

    def translate(self, sql: str) -> str:
        return sql

    def read(self) -> AbstractContextManager[Link]:
        """A link that holds no lock. Each statement sees what is committed."""
        return self._lend(self._reading_turns)

    @contextmanager
    def _lend(self, turns: SimpleQueue[None]) -> Iterator[Link]:
        link, thread = None, threading.get_ident()
        if is_first := thread not in self._holders:
            try:
                turns.get(timeout=_LONGEST_WAIT)
            except Empty:
                raise Contention(f"all of this program's connections to {self} are busy") from None
            self._holders.add(thread)
        try:
            link = self._take()
            yield link
        except Exception as error:
            explained = self.explain(error)
            if explained is None:
                raise
            if link and isinstance(explained, Outage):
                self._idle.append(link)
                link = None
                self.close()
            raise explained from error
        finally:
            if link:
                self._idle.append(link)
            if is_first:
                self._holders.discard(thread)
                turns.put(None)

    @contextmanager
    def write(self) -> Iterator[Link]:
        with self._lend(self._writing_turns) as link, self.transaction(link):
            yield link

    def close(self) -> None:
        """Close the links that are not in use."""
        with suppress(IndexError):
            while True:
                self._idle.pop().raw.close()

    def _take(self) -> Link:
        with suppress(IndexError):
            while not (link := self._idle.pop()).is_open():
                link.raw.close()
            return link
        return self.connect()
