"""The hooks that use cases and extensions implement."""

# mypy: disable-error-code="empty-body"
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

import pluggy

if TYPE_CHECKING:
    from injector import Module

    from odf.core.events import Event
    from odf.core.process import Process

hookspec = pluggy.HookspecMarker("odf")
hookimpl = pluggy.HookimplMarker("odf")
"""The decorator that marks a function or method as one of the hooks in `odf.core.hooks`."""


@hookspec
def odf_processes() -> "Iterable[Process]":
    """The processes that this plugin brings."""


@hookspec
def odf_modules() -> "Iterable[Module | type[Module]]":
    """Injector modules. A use case's bindings win over those of its plugins."""


@hookspec
def odf_error_handling_modules() -> "Mapping[str, Module | type[Module]]":
    """Short names for `errorHandlingModule`."""


@hookspec
def odf_commands() -> Mapping[str, Callable[[dict[str, Any]], Any]]:
    """Commands that BPMN files call by name."""


@hookspec
def odf_cli(cli: Any) -> None:
    """Add commands to the `click` group."""


@hookspec
def odf_event(event: "Event") -> None:
    """Called after the commit. A listener that raises is logged and harms no record."""


@hookspec
def odf_setup(engine: Any) -> None:
    """Extend the `odf.engine.Engine` before processes are compiled: step kinds, listeners, interceptors."""


@hookspec(firstresult=True)
def odf_secret(name: str) -> str | None:
    """A secret from a vault, or `None`. Asked when neither the environment nor the secrets folder has it."""


@hookspec
def odf_sign_ins(engine: Any) -> Mapping[str, Callable[[], str]]:
    """What `odf check --sign-in` tries, by name. Each changes nothing, and says what it reached or raises."""
