"""Messages and signals for BPMN processes."""

from odf.app.facet import Facet


class Messaging(Facet):
    pass
