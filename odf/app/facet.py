"""The base of each part of the operations API."""

import getpass
from collections.abc import Sequence
from typing import Any

from odf.engine import Engine
from odf.store.database import Row


class Facet:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def _all(self, sql: str, *parameters: Any) -> list[Row]:
        with self._engine.database.read() as link:
            return link.all(sql, *parameters)


def listed(names: Sequence[str]) -> list[str]:
    """One name by itself is not a list of its letters."""
    return [names] if isinstance(names, str) else list(names)


def operator(by: str | None) -> str:
    """Who acts: `by`, or the user who runs this program."""
    try:
        return by or getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "unknown"
