"""Refuses wrong declarations before anything runs."""

from collections.abc import Sequence

from odf.core import ErrorType, UsageError
from odf.core.rung import Rung


def whole_number(name: str, value: object, least: int = 1) -> int:
    if type(value) is not int or value < least:
        raise UsageError(f"{name} is a whole number from {least}, not {value!r}")
    return value


def rungs_of(recovery: object) -> Sequence[Rung]:
    rungs = [recovery] if isinstance(recovery, Rung | type) else recovery
    if not isinstance(rungs, list | tuple):
        raise UsageError(f"recovery is a tuple of rungs, such as (Retry(), Escalate()), not {recovery!r}")
    for rung in rungs:
        if not isinstance(rung, Rung):
            hint = f"; write {rung.__name__}()" if isinstance(rung, type) and issubclass(rung, Rung) else ""
            raise UsageError(f"{rung!r} in recovery is not a rung{hint}")
        for one in rung.on:
            if isinstance(one, ErrorType):  # it is text too, and would match no code
                raise UsageError(f"{type(rung).__name__}: `on` takes no ErrorType; name a class, such as BusinessError")
            if not (isinstance(one, str) or (isinstance(one, type) and issubclass(one, BaseException))):
                raise UsageError(f"{type(rung).__name__}: `on` takes exception classes and codes as text, not {one!r}")
    return rungs
