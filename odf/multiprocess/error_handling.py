"""The error-handling module that hands failed families to the Error Handling process."""

from injector import provider, singleton

from odf.core import ErrorHandlingLogic, OdfModule
from odf.transaction import AbstractPersistingErrorHandling

SKIPPING = "skip"


class MultiProcessErrorHandling(AbstractPersistingErrorHandling):
    """The family skips what is left of its process. Each record rests where it began to skip, to resume there."""

    status = None
    _hold = SKIPPING


class MultiProcessErrorHandlingModule(OdfModule):
    @singleton
    @provider
    def logic(self) -> ErrorHandlingLogic:
        return MultiProcessErrorHandling()
