"""Deleting finished work."""

from odf.app.facet import Facet


class Housekeeping(Facet):
    pass
