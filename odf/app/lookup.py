"""From an id, or the start of one, to its row."""

from dataclasses import dataclass

from odf.core import UsageError
from odf.engine import Engine

_NOUNS = {"record": "record", "error": "error", "manual": "manual task", "file": "file"}
_RECORD_OF = {"record": "id", "error": "record_id", "manual": "record_id", "file": "record_id"}


class NotFound(UsageError):
    pass


@dataclass(frozen=True)
class Found:
    """A transaction is found as its first record, which shares its id."""

    table: str
    number: int
    record: int


def find(engine: Engine, given: object, *tables: str) -> Found:
    text = str(getattr(given, "id", None) or getattr(given, "uuid", given))
    with engine.database.read() as link:
        numbers = engine.ids.candidates(text, link.highest_number())
        found = [
            Found(table, *row)
            for table in (tables if numbers else ())
            for row in link.all(f"SELECT id, {_RECORD_OF[table]} FROM {{{table}}} WHERE id {{in}} LIMIT 6", numbers)
        ]
    if len(found) > 1:
        some = ", ".join(engine.ids.public(one.number)[:8] for one in found[:5])
        raise UsageError(f"'{text}' is the start of several ids ({some}); give more of it")
    if not found:
        raise NotFound(f"no {' or '.join(_NOUNS[table] for table in tables)} has an id that starts with '{text[:80]}'")
    return found[0]


def number_of(engine: Engine, public: str | None) -> int | None:
    """The number in a full id, whose row may be gone."""
    try:
        return engine.ids.number(public) if public else None
    except ValueError:
        raise UsageError(f"'{str(public)[:80]}' is not a full id") from None
