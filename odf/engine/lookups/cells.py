"""Cells, read without locking them."""

from typing import Any

from odf.engine.commit.rows import data_of
from odf.store import Link


def value(link: Link, name: str) -> dict[str, Any]:
    """Empty if there is no such cell."""
    return data_of(link.value("SELECT value FROM {cell} WHERE name = ?", name))


def due(link: Link, name: str) -> float | None:
    """When its alarm rings, if it has one."""
    time: float | None = link.value("SELECT due FROM {cell} WHERE name = ?", name)
    return time
