"""Puts a loaded use case together: the container and the engine. It opens no database."""

import inspect
import re
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import pluggy
from injector import InstanceProvider, Module
from pydantic import BaseModel

from odf.core import Clock, DefaultErrorHandlingModule, ErrorHandlingLogic, Logger, UsageError, UseCase
from odf.engine import Container, Engine, Machine, Plan, unknown
from odf.loading.checks import refuse_lookalikes, refuse_stray_bindings, warn_of_typos
from odf.loading.folder_codes import refuse_other_folder
from odf.loading.packages import import_object, importing
from odf.loading.settings import FrameworkSettings, Settings, normal
from odf.loading.usecase import Loaded, Recipe
from odf.store import Database, database_for

__all__ = ["Recipe", "assemble"]

MAX_CODE = 30


def assemble(
    recipe: Recipe, clock: Clock | None = None, machine: Machine | None = None, database: Database | None = None
) -> Engine:
    """The last three replace the real ones, for tests and the simulator."""
    loaded = Loaded(recipe)
    chosen = loaded.settings.load(FrameworkSettings)
    usecase = replace(_usecase(loaded, chosen), test_folder=recipe.test_folder)
    container = _container(loaded, chosen, recipe.bindings)
    database = database or database_for(chosen.database_url, usecase, chosen.lease)
    engine = Engine(database, container, clock or database.clock, machine or Machine(), chosen.concurrency)
    engine.given, engine.rebuild = recipe.bindings, partial(_rebuild, replace(recipe, bindings={}))
    database.refuse_other_codes = not chosen.code  # a renamed folder must not hide its data
    if loaded.package and not chosen.code:
        engine.on_open.append(partial(refuse_other_folder, database, loaded.base.name))
    own = {
        Engine: engine,
        Clock: engine.clock,
        Logger: engine.log,
        UseCase: usecase,
        Recipe: recipe,
        Settings: loaded.settings,
        FrameworkSettings: chosen,
        pluggy.PluginManager: loaded.plugins,
    }
    for kind, instance in own.items():
        if not container.binder.has_explicit_binding_for(kind):
            container.binder.bind(kind, InstanceProvider(instance))
    container.resolvers.append(partial(_settings_model, loaded.settings))
    try:
        _set_up(engine, loaded, recipe)
    except BaseException:
        engine.close()
        raise
    return engine


def _rebuild(recipe: Recipe, bindings: Mapping[Any, Any]) -> Engine:
    return assemble(replace(recipe, bindings=bindings))


def _set_up(engine: Engine, loaded: Loaded, recipe: Recipe) -> None:
    loaded.plugins.gather("odf_setup", engine=engine)
    listeners: list[Any] = [hook.function for hook in loaded.plugins.hook.odf_event.get_hookimpls()]
    engine.subscribers += listeners
    processes = [*loaded.plugins.listed("odf_processes"), *recipe.processes]
    engine.container.resolvers.insert(0, partial(refuse_lookalikes, processes))
    engine.compile(processes)
    engine.container.plan(ErrorHandlingLogic)
    loaded.settings.check_unused()
    refuse_stray_bindings(engine)
    warn_of_typos(engine)
    if not engine.catalog.graphs:
        raise UsageError(
            f"the use case in {loaded.base} has no process:"
            " give its __init__.py an @hookimpl odf_processes, or add a .bpmn file"
        )


def _usecase(loaded: Loaded, chosen: FrameworkSettings) -> UseCase:
    text = chosen.code or (loaded.base.name[:MAX_CODE] if loaded.package else "usecase")
    code = re.sub(r"[^a-z0-9]+", "_", text.lower()).strip("_")
    if not 0 < len(code) <= MAX_CODE or not (chosen.code or "").isascii():
        raise UsageError(
            f"set 'code' to 1 to {MAX_CODE} Latin letters, digits or underscores; it names the use case's tables"
        )
    data_dir = chosen.data_dir or loaded.default_data
    return UseCase(code, chosen.name or code, chosen.version or "1", data_dir, tuple(loaded.homes))


def _container(loaded: Loaded, chosen: FrameworkSettings, bindings: Mapping[Any, Any]) -> Container:
    listed = [import_object(one, loaded.home_of("modules")) if isinstance(one, str) else one for one in chosen.modules]
    modules = [DefaultErrorHandlingModule, *loaded.plugins.listed("odf_modules"), *listed]
    if chosen.error_handling_module:
        try:
            modules.append(_error_module(_look_up(loaded, chosen.error_handling_module)))
        except UsageError as error:
            raise UsageError(f"errorHandlingModule: {error}") from None
    container = Container()
    for module in modules:
        _install(container, module)
    for kind, value in bindings.items():
        is_built = isinstance(value, type) or inspect.isfunction(value)
        container.binder.bind(kind, value if is_built else InstanceProvider(value))
    return container


def _install(container: Container, module: Any) -> None:
    if not (_is_a(module, Module) or isinstance(module, Module) or inspect.isfunction(module)):
        raise UsageError(f"{_name(module)} is not a module: derive it from odf.core.OdfModule")
    with importing(f"the module {_name(module)}"):
        container.binder.install(module)


def _look_up(loaded: Loaded, wanted: Any) -> Any:
    """A short name, a class name with or without ODF 2's Java package, or a dotted path."""
    if not isinstance(wanted, str):
        return wanted
    named, home = loaded.plugins.named("odf_error_handling_modules"), loaded.home_of("errorHandlingModule")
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


def _settings_model(settings: Settings, wanted: Any) -> Plan | None:
    if not _is_a(wanted, BaseModel):
        return None
    loaded = settings.load(wanted)
    return Plan(lambda: loaded)


def _is_a(thing: object, *bases: type) -> bool:
    return isinstance(thing, type) and issubclass(thing, bases)


def _name(thing: object) -> str:
    return getattr(thing, "__name__", type(thing).__name__)
