"""The console's libraries are optional."""

from collections.abc import Iterator
from contextlib import contextmanager

from odf.core import UsageError


@contextmanager
def needs_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise UsageError(f"the console needs {error.name}: install the `console` extra") from None
