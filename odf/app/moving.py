"""Backups, and copies to another database."""

from odf.app.facet import Facet


class Moving(Facet):
    pass
