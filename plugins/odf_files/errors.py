"""What goes wrong with a file."""

from collections.abc import Iterator
from contextlib import contextmanager

from odf.core import BusinessError, UsageError


class InvalidFile(UsageError, BusinessError):
    """The file's content is wrong or ambiguous. In a task it is a business error, since a retry reads the same."""

    def __init__(self, message: str) -> None:
        BusinessError.__init__(self, "INVALID_FILE", message)


@contextmanager
def needing_extra(purpose: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise UsageError(f"{purpose} needs {error.name}: install odf's extra 'files'") from None


@contextmanager
def decoding(name: str, encoding: str) -> Iterator[None]:
    try:
        yield
    except LookupError:
        raise UsageError(f"'{encoding}' is not a text encoding; some are utf-8, cp1252 and utf-16") from None
    except UnicodeError:
        advice = "name its encoding with --encoding (Excel in Western Europe and the Americas saves cp1252)"
        raise InvalidFile(f"{name} is not {encoding} text; {advice}, or save it as CSV UTF-8") from None
