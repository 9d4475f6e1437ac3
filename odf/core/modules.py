"""Injector modules and the resource scope."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import wraps
from typing import Any, TypeVar, get_args, get_type_hints

from injector import Module, NoScope, ScopeDecorator, provider, singleton

from odf.core.tasks import ErrorHandlingLogic, FailFastErrorHandling

T = TypeVar("T")


class OdfModule(Module):
    """An injector module: `configure` and `@provider` methods say how to build what tasks ask for."""


class DefaultErrorHandlingModule(OdfModule):
    """The error-handling module `fail-fast`, which stops a process at its first failure."""

    @singleton
    @provider
    def logic(self) -> ErrorHandlingLogic:
        """Provides `FailFastErrorHandling`."""
        return FailFastErrorHandling()


class ResourceScope(NoScope):
    """One instance per concurrency slot, kept between records and rebuilt after a system error."""


def resource(method: Callable[..., Iterator[T] | AbstractContextManager[T]]) -> Callable[..., Any]:
    """Mark a module's generator method, annotated `-> Iterator[Thing]`, as the provider of a resource.

    It may also be a `@contextmanager` already, or return one, annotated `-> AbstractContextManager[Thing]`.
    """
    opening = contextmanager(method) if inspect.isgeneratorfunction(method) else method

    @wraps(method)
    def provide(*args: Any, **kwargs: Any) -> Any:
        return opening(*args, **kwargs)

    hints = get_type_hints(method, include_extras=True)
    if not get_args(hints.get("return")):
        raise TypeError(
            f"the resource {method.__qualname__} must be annotated '-> Iterator[Thing]' and yield the thing"
        )
    provide.__annotations__ = hints | {"return": get_args(hints["return"])[0]}
    return provider(ScopeDecorator(ResourceScope)(provide))
