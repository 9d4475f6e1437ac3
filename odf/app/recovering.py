"""Breakers and replays."""

from typing import Any

from odf.app.facet import Facet


class Recovering(Facet):
    def _breakers(self) -> dict[str, Any]:
        return {}
