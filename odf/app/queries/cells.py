"""State that is kept by name."""

from typing import Any

from odf.app.queries.sql import select
from odf.engine import Engine, data_of


def plugin_state(engine: Engine, name: str) -> dict[str, Any]:
    rows = select(engine, "SELECT value FROM {cell} WHERE name = ?", f"plugin:{name}")
    return data_of(rows[0][0] if rows else None)
