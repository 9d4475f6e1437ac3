"""Entities, outside any step."""

from typing import Any

from odf.app.facet import Facet


class Entities(Facet):
    def _entities(self, transaction: str) -> dict[str, list[dict[str, Any]]]:
        return {}
