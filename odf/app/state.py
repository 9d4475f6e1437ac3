"""A little state that a plugin keeps in the use case's database, shared by every process that opens it."""

from collections.abc import Callable
from typing import Any

from odf.app.facet import Facet, operator
from odf.engine import Changes, data_of


class PluginState(Facet):
    def plugin_state(self, name: str) -> dict[str, Any]:
        """The JSON object kept under `name`. It starts empty."""
        rows = self._all("SELECT value FROM {cell} WHERE name = ?", f"plugin:{name}")
        return data_of(rows[0][0] if rows else None)

    def change_plugin_state(
        self, name: str, change: Callable[[dict[str, Any]], dict[str, Any]], *, action: str | None = None,
        by: str | None = None, **detail: Any,
    ) -> None:  # fmt: skip
        """Replace the state with what `change` makes of it. An `action` enters the audit trail in the same commit.

        `change` runs under a lock, and perhaps more than once, so it must be quick and do nothing else.
        """

        def work(changes: Changes) -> None:
            cell = changes.cell(f"plugin:{name}")
            cell.value = change(cell.value)
            if action:
                changes.log(f"operator.{action}", None, **detail)

        self._engine.commit(work, operator(by))
