"""Entities, outside any step."""

from datetime import date
from decimal import Decimal
from enum import Enum
from typing import Any

from odf.engine import Engine
from odf.transaction.entities import repository

MAX_SHOWN = 100
MAX_TEXT = 2000


def repository_of(engine: Engine, kind: Any) -> Any:
    return engine.container.get(repository.Entities).outside(kind)


def entities_of(engine: Engine, transaction: str) -> dict[str, list[dict[str, Any]]]:
    """The first of a transaction's entities of each class, with long values cut."""
    entities, found = engine.container.get(repository.Entities), {}
    for shape in entities.store.tables if entities.in_use else ():
        model: Any = shape.model
        if rows := entities.outside(model).find(model.transaction_uuid == transaction, limit=MAX_SHOWN):
            found[model.__name__] = [{key: _shown(getattr(row, key)) for key in shape.keys} for row in rows]
    return found


def _shown(value: Any) -> Any:
    if isinstance(value, bytes):
        return f"({len(value):,} bytes)"
    if value is None or isinstance(value, int | float | Decimal | date):
        return value
    text = value.name if isinstance(value, Enum) else str(value)
    return f"{text[:MAX_TEXT]}..." if len(text) > MAX_TEXT else text
