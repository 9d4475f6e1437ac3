"""From an id, the start of one or a reference, to its row."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from odf.core import UsageError
from odf.engine import Engine
from odf.store.ids import SHORTEST

_NOUNS = {"record": "record", "error": "error", "manual": "manual task", "file": "file"}
_RECORD_OF = {"record": "id", "error": "record_id", "manual": "record_id", "file": "record_id"}
_REFERRED = """
    SELECT x.id FROM {txn} x WHERE reference = ?
    AND NOT EXISTS (SELECT 1 FROM {txn} p WHERE p.id = x.parent_id AND p.reference = x.reference) LIMIT 6"""


class NotFound(UsageError):
    """Nothing has the id, name or reference that was given."""


@dataclass(frozen=True)
class Found:
    """A transaction is found as its first record, which shares its id."""

    table: str
    number: int
    record: int


def find(engine: Engine, given: object, *tables: str) -> Found:
    """Where a record will do, so will its transaction's reference, which is never taken for another's id."""
    text = _text(given)
    with engine.database.read() as link:
        referred = link.column(_REFERRED, text) if "record" in tables and text.isprintable() else []
        numbers = [] if referred and len(text) < SHORTEST else engine.ids.candidates(text, link.highest_number())
        found = [
            Found(table, *row)
            for table in (tables if numbers else ())
            for row in link.all(f"SELECT id, {_RECORD_OF[table]} FROM {{{table}}} WHERE id {{in}} LIMIT 6", numbers)
        ]
    if found and text == engine.ids.public(found[0].number):
        referred = []
    found = list(dict.fromkeys([*(Found("record", number, number) for number in referred), *found]))
    if len(found) > 1:
        some = ", ".join(engine.ids.public(one.number)[:8] for one in found[:5])
        if referred:
            raise UsageError(f"'{text[:80]}' is the reference or the start of the id of several ({some}); give an id")
        raise UsageError(f"'{text}' is the start of several ids ({some}); give more of it")
    if not found:
        nouns, nor = " or ".join(_NOUNS[table] for table in tables), ", nor that reference" * ("record" in tables)
        raise NotFound(f"no {nouns} has an id that starts with '{text[:80]}'{nor}")
    return found[0]


def find_each(engine: Engine, given: Iterable[object], *tables: str) -> list[Found]:
    """The same for many. Those that are full ids are looked up together."""
    texts = [_text(one) for one in given]
    with engine.database.read() as link:
        numbers = numbers_in(engine, texts)
        found = {
            engine.ids.public(row[0]): Found(table, *row)
            for table in (tables if numbers else ())
            for row in link.all(f"SELECT id, {_RECORD_OF[table]} FROM {{{table}}} WHERE id {{in}}", numbers)
        }
    return [found.get(text) or find(engine, text, *tables) for text in texts]


def _text(given: object) -> str:
    return str(getattr(given, "id", None) or getattr(given, "uuid", given))


def numbers_in(engine: Engine, texts: Iterable[str]) -> list[int]:
    """Of those that are full ids in this database. Their rows may be gone."""
    numbers = []
    for text in texts:
        with suppress(ValueError):
            if engine.ids.public(number := engine.ids.number(text)) == text:
                numbers.append(number)
    return numbers


def number_of(engine: Engine, public: str | None) -> int | None:
    """The number in a full id, whose row may be gone."""
    try:
        return engine.ids.number(public) if public else None
    except ValueError:
        raise UsageError(f"'{str(public)[:80]}' is not a full id") from None
