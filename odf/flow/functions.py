"""A user's function of a record's variables, whose later arguments are injected."""

import inspect
from collections.abc import Mapping
from typing import Any, get_type_hints

from odf.core import UsageError
from odf.core.flow import Function
from odf.core.typed import is_model, marked_in, read_model
from odf.engine import Attempt, Container, function_mark


class Formula:
    def __init__(self, function: Function, container: Container) -> None:
        if not callable(function) or is_model(function):
            raise UsageError(f"it takes a function of the record's variables, not {function!r}")
        self._function, name = function, getattr(function, "__name__", "its function")
        self.mark = function_mark(function)
        first, *later = _parameters(function, name)
        hints = _hints(function, name, is_needed=bool(later))
        model = marked_in(hints.get(first)) or hints.get(first)
        self._model = model if is_model(model) else None
        if untyped := [argument for argument in later if argument not in hints]:
            raise UsageError(f"{name}: give the argument '{untyped[0]}' a type, so it can be injected")
        self._builds = {argument: container.plan(hints[argument], (function,)).build for argument in later}

    def of(self, variables: Mapping[str, Any]) -> Any:
        given = read_model(self._model, variables) if self._model else variables
        return self._function(given, **{name: build() for name, build in self._builds.items()})

    def evaluate(self, attempt: Attempt) -> Any:
        return attempt.resolve(self.of(attempt.input()))

    def holds(self, attempt: Attempt) -> bool:
        return bool(self.evaluate(attempt))


def _parameters(function: Function, name: str) -> list[str]:
    """The first, and those after it that have no default."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except ValueError:  # such as `bool`
        return [""]
    if not parameters or parameters[0].kind in (inspect.Parameter.KEYWORD_ONLY, inspect.Parameter.VAR_KEYWORD):
        raise UsageError(f"{name} must take the record's variables as its first argument")
    required = (one for one in parameters[1:] if one.default is one.empty)
    return [
        parameters[0].name,
        *(one.name for one in required if one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)),
    ]


def _hints(function: Function, name: str, is_needed: bool) -> dict[str, Any]:
    try:
        return get_type_hints(function, include_extras=True) if inspect.isroutine(function) else {}
    except NameError as error:
        if is_needed:
            raise UsageError(f"{name}: {error}; the types to inject must be importable at run time") from None
        return {}
