"""Entities, outside any step."""

from datetime import date
from decimal import Decimal
from enum import Enum
from typing import Any

from odf.engine import Engine
from odf.entities import repository

MAX_SHOWN = 100
MAX_TEXT = 2000


def repository_of(engine: Engine, kind: Any) -> Any:
    return engine.container.get(repository.Entities).outside(kind)


def look_at_tables(engine: Engine) -> None:
    if due := due_migrations(engine):
        engine.log.warning("The next start migrates the entity tables, once no worker runs: {}", due)


def due_migrations(engine: Engine) -> str:
    return ", ".join(engine.container.get(repository.Entities).look())


def entities_of(engine: Engine, transaction: str) -> dict[str, list[dict[str, Any]]]:
    """The first of a transaction's entities of each class, with long values cut."""
    found = engine.container.get(repository.Entities).of_transaction(transaction, MAX_SHOWN)
    return {name: [{key: _shown(value) for key, value in row.items()} for row in rows] for name, rows in found.items()}


def _shown(value: Any) -> Any:
    if isinstance(value, bytes):
        return f"({len(value):,} bytes)"
    if value is None or isinstance(value, int | float | Decimal | date):
        return value
    text = value.name if isinstance(value, Enum) else str(value)
    return f"{text[:MAX_TEXT]}..." if len(text) > MAX_TEXT else text
