"""One rung of a step's `recovery`."""

from collections.abc import Iterable

from odf.core.errors import ErrorType
from odf.core.failure import Failure
from odf.core.results import TaskOutput

Matcher = str | type[BaseException]
On = Matcher | Iterable[Matcher] | None


class Rung:
    """One thing to try when a step fails. For a rung of your own, subclass it and override `decide`.

    `on` names the exception classes or error codes that the rung takes.
    """

    on: tuple[Matcher, ...] = ()

    def __init__(self, *, on: On = None) -> None:
        many = isinstance(on, Iterable) and not isinstance(on, str | type)
        self.on = () if on is None else tuple(on) if many else (on,)  # type: ignore[arg-type, assignment]

    def takes(self, failure: Failure) -> bool:
        """Whether this rung applies to the failure."""
        if not self.on:
            return self.takes_unnamed(failure)
        return any(failure.code == one if isinstance(one, str) else failure.is_a(one) for one in self.on)

    def takes_unnamed(self, failure: Failure) -> bool:
        """Whether it applies when it has no `on`. By default, to system errors that are `retryable`."""
        return failure.type is ErrorType.SYSTEM and failure.retryable

    def decide(self, failure: Failure, used: int) -> TaskOutput:
        """A decision or an output for the step, or `None` to pass to the next rung.

        `used` is how often this rung has decided for this record at this step. Do no work here.
        """
        raise NotImplementedError(f"{type(self).__name__} has no decide method")
