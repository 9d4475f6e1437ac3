"""The error-handling module that hands failed families to the Error Handling process."""

from injector import provider, singleton

from odf.core import ErrorHandlingLogic, OdfModule
from odf.transaction import AbstractPersistingErrorHandling

SKIPPING = "skip"


class MultiProcessErrorHandling(AbstractPersistingErrorHandling):
    """Stores the error, and hands the failed family to the Error Handling process.

    The family skips what is left of its own process. Each record rests where it began to skip, and a retry resumes
    there.
    """

    status = None
    _hold = SKIPPING


class MultiProcessErrorHandlingModule(OdfModule):
    """The error-handling module `multi-process`, which sends failures to a process of your own."""

    @singleton
    @provider
    def logic(self) -> ErrorHandlingLogic:
        """Provides `MultiProcessErrorHandling`."""
        return MultiProcessErrorHandling()
