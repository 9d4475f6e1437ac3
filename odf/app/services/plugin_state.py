"""A little state that a plugin keeps in the use case's database, shared by every process that opens it."""

from collections.abc import Callable
from typing import Any

from odf.app.services.actors import operator
from odf.engine import Changes, Engine


def change_plugin_state(
    engine: Engine, name: str, change: Callable[[dict[str, Any]], dict[str, Any]], action: str | None, by: str | None,
    **detail: Any,
) -> None:  # fmt: skip

    def work(changes: Changes) -> None:
        cell = changes.cell(f"plugin:{name}")
        cell.value = change(cell.value)
        if action:
            changes.log(f"operator.{action}", None, **detail)

    engine.commit(work, operator(by))
