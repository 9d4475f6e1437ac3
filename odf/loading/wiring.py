"""Puts a loaded use case together: the container and the engine. It opens no database."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import pluggy
from injector import InstanceProvider
from pydantic import BaseModel

from odf.core import Clock, ErrorHandlingLogic, Logger, Process, UsageError, UseCase
from odf.engine import Engine, Machine, Plan
from odf.loading import hook_calls
from odf.loading.checks import refuse_lookalikes, refuse_stray_bindings, warn_of_typos
from odf.loading.container import build_container, named_error_module
from odf.loading.disagreements import refuse_disagreements
from odf.loading.folder_codes import refuse_other_folder
from odf.loading.settings import FrameworkSettings, Settings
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
    container = build_container(loaded, chosen, recipe.bindings)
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
    hook_calls.gather(loaded.plugins.hook.odf_setup, engine=engine)
    if loaded.plugins.hook.odf_event.get_hookimpls():
        engine.subscribers.append(hook_calls.event_subscriber(loaded.plugins.hook.odf_event, engine.log))
    brought = hook_calls.listed(loaded.plugins.hook.odf_processes)
    engine.container.get(UseCase).process_folders.update(
        (one.name, loaded.folder_of(plugin)) for plugin, one in brought if isinstance(one, Process)
    )
    processes = [*(process for _, process in brought), *recipe.processes]
    engine.container.resolvers.insert(0, partial(refuse_lookalikes, processes))
    engine.compile(processes)
    engine.container.plan(ErrorHandlingLogic)
    loaded.keys.check_unused(FrameworkSettings.model_fields)
    refuse_disagreements(engine, loaded, partial(named_error_module, loaded))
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


def _settings_model(settings: Settings, wanted: Any) -> Plan | None:
    if not (isinstance(wanted, type) and issubclass(wanted, BaseModel)):
        return None
    loaded = settings.load(wanted)
    return Plan(lambda: loaded)
