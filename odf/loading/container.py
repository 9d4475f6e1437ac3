"""Builds the container from the use case's injector modules, its error-handling module and the caller's bindings."""

import inspect
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from injector import InstanceProvider, Module

from odf.core import DefaultErrorHandlingModule, ErrorHandlingLogic, UsageError
from odf.engine import Container, unknown
from odf.loading import hook_calls
from odf.loading.keys import normal
from odf.loading.packages import import_object, importing
from odf.loading.properties import Entry
from odf.loading.settings import FrameworkSettings
from odf.loading.usecase import Loaded


def build_container(loaded: Loaded, chosen: FrameworkSettings, bindings: Mapping[Any, Any]) -> Container:
    container, entry = Container([DefaultErrorHandlingModule]), loaded.keys.entry("modules")
    modules = [(loaded.folder_of(plugin), one) for plugin, one in hook_calls.listed(loaded.plugins.hook.odf_modules)]
    for one in chosen.modules:
        module = import_object(one, loaded.home_of(entry)) if isinstance(one, str) else one
        modules.append((entry.base if entry and entry.source else loaded.base, module))
    for folder, module in modules:
        before = container.binder.get_binding(ErrorHandlingLogic)[0]
        _install(container, module)
        if container.binder.get_binding(ErrorHandlingLogic)[0] is not before:
            _note_error_binding(loaded, folder, module)
    if chosen.error_handling_module:
        try:
            module = _error_module(named_error_module(loaded, loaded.keys.entry("errorHandlingModule")))
        except UsageError as error:
            raise UsageError(f"errorHandlingModule: {error}") from None
        _install(container, module)
    for kind, value in bindings.items():
        is_built = isinstance(value, type) or inspect.isfunction(value)
        container.binder.bind(kind, value if is_built else InstanceProvider(value))
    return container


def _note_error_binding(loaded: Loaded, folder: Path, module: Any) -> None:
    """Binding `ErrorHandlingLogic` chooses an error module as the key does, so two use cases can disagree by it."""
    kind = type(module) if isinstance(module, Module) else module
    loaded.error_binding = Entry("errorHandlingModule", kind, f"its module {_name(kind)}", folder)
    if included := loaded.included.get(folder):
        included.entries.setdefault(normal("errorHandlingModule"), loaded.error_binding)


def _install(container: Container, module: Any) -> None:
    if not (_is_a(module, Module) or isinstance(module, Module) or inspect.isfunction(module)):
        raise UsageError(f"{_name(module)} is not a module: derive it from odf.core.OdfModule")
    with importing(f"the module {_name(module)}"):
        container.binder.install(module)


def named_error_module(loaded: Loaded, entry: Entry | None) -> Any:
    """An entry gives a short name, a class name with or without ODF 2's Java package, or a dotted path."""
    if entry is None or loaded.keys.is_blank(entry):
        return DefaultErrorHandlingModule
    wanted = loaded.keys.text(entry) if isinstance(entry.value, str) else entry.value
    if not isinstance(wanted, str):
        return wanted
    named, home = hook_calls.named(loaded.plugins.hook.odf_error_handling_modules), loaded.home_of(entry)
    known = {normal(_name(one)): one for one in named.values()} | {normal(name): one for name, one in named.items()}
    short = wanted.rpartition(".")[2] if wanted.startswith("com.workfusion.") else wanted
    if "." in short or ":" in short or _is_a(getattr(home, wanted, None), Module, ErrorHandlingLogic):
        return import_object(wanted, home)
    if normal(short) not in known:
        raise unknown("module", wanted, list(named))
    return known[normal(short)]


def _error_module(module: Any) -> Any:
    if _is_a(module, ErrorHandlingLogic):
        return lambda binder: binder.bind(ErrorHandlingLogic, module)
    _install(trial := Container(), module)
    if not trial.binder.has_explicit_binding_for(ErrorHandlingLogic):
        raise UsageError(f"{_name(module)} provides no ErrorHandlingLogic")
    return module


def _is_a(thing: object, *bases: type) -> bool:
    return isinstance(thing, type) and issubclass(thing, bases)


def _name(thing: object) -> str:
    return getattr(thing, "__name__", type(thing).__name__)
