"""Puts a use case together: settings, plugins, the container, the engine. It opens no database."""

import importlib
import inspect
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import pluggy
from injector import InstanceProvider, Module
from platformdirs import user_data_path
from pydantic import BaseModel

from odf.app import packages
from odf.app.packages import Package, importing
from odf.app.plugins import Plugins
from odf.app.properties import read_properties
from odf.app.settings import FrameworkSettings, Settings, layer, normal
from odf.core import Clock, DefaultErrorHandlingModule, ErrorHandlingLogic, Logger, Process, UsageError, UseCase
from odf.engine import Engine, Plan
from odf.engine.catalog import unknown
from odf.engine.container import Container
from odf.store import database_for

MAX_CODE = 30


@dataclass(frozen=True)
class Recipe:
    """All that makes an engine. Without a `target`, the use case is just `processes` and the `plugins` setting."""

    target: str | Path | None
    defines: Mapping[str, Any] = field(default_factory=dict)
    bindings: Mapping[Any, Any] = field(default_factory=dict)
    processes: Sequence[Process] = ()


def assemble(recipe: Recipe, clock: Clock | None = None) -> Engine:
    package = None if recipe.target is None else packages.locate(recipe.target)
    base = package.folder if package else Path.cwd()
    default_data = user_data_path("odf", False) / package.installed if package and package.installed else base / ".odf"

    def about(key: str) -> str | None:
        return str(default_data) if normal(key) == "datadir" else package and package.about(key)  # type: ignore[return-value]

    settings = Settings(recipe.defines, read_properties(package.file) if package else [], base, about)
    plugins = Plugins()
    folders = _add_plugins(plugins, settings, base)
    home = package and package.load()
    if home:
        plugins.add(home, home.__name__)
    chosen = settings.load(FrameworkSettings)
    code = _code(chosen.code or (base.name[:MAX_CODE] if package else "usecase"))
    folders = [package.folder, *folders] if package else folders
    usecase = UseCase(code, chosen.name or code, chosen.version, chosen.data_dir or default_data, tuple(folders))

    container = _container(plugins, chosen, home, recipe.bindings)
    engine = Engine(database_for(chosen.database_url, usecase), container, clock or Clock(), chosen.concurrency)
    engine.rebuild = partial(assemble, recipe)
    own = {
        Engine: engine,
        Clock: engine.clock,
        UseCase: usecase,
        Settings: settings,
        Logger: engine.log,
        Recipe: recipe,
    }
    for kind, instance in (own | {pluggy.PluginManager: plugins}).items():
        if not container.binder.has_explicit_binding_for(kind):
            container.binder.bind(kind, InstanceProvider(instance))
    container.resolvers.append(partial(_settings_model, settings))
    for hook in plugins.hook.odf_setup.get_hookimpls():
        with importing(f"odf_setup of '{hook.plugin_name}'"):
            hook.function(engine)
    engine.subscribers += [hook.function for hook in plugins.hook.odf_event.get_hookimpls()]
    engine.compile([*plugins.listed("odf_processes"), *recipe.processes])
    container.plan(ErrorHandlingLogic)
    settings.refuse_near_misses()
    if not engine.catalog.graphs:
        raise UsageError(
            f"the use case in {base} has no process: give its __init__.py an @hookimpl odf_processes, or add a .bpmn file"
        )
    if not chosen.code:
        engine.database.refuse_other_codes = True
    return engine


def cli_commands(target: str, defines: Mapping[str, Any]) -> dict[str, Any]:
    return {}


def _code(text: str) -> str:
    code = re.sub(r"[^a-z0-9]+", "_", text.lower()).strip("_")
    if not 0 < len(code) <= MAX_CODE:
        raise UsageError(
            f"set 'code' to 1 to {MAX_CODE} Latin letters, digits or underscores; it names the use case's tables"
        )
    return code


def _add_plugins(plugins: Plugins, settings: Settings, base: Path) -> list[Path]:
    """Register what the `plugins` setting names, and lay their files under the chosen one."""
    folders: list[Path] = []
    entry = settings.entry("plugins")
    wanted: Any = settings.value(entry, FrameworkSettings.model_fields["plugins"]) if entry else []
    found: list[tuple[object, str]] = []
    for name in wanted:
        if not isinstance(name, str | Path):
            found.append((name, getattr(name, "__name__", type(name).__name__)))
        elif str(name) in plugins.broken:
            raise UsageError(f"this use case needs the plugin '{name}': {plugins.broken[str(name)]}")
        elif plugins.has_plugin(str(name)):
            continue
        elif (package := packages.find(name, entry.base if entry else base)) is None:
            with importing(f"the plugin '{name}'"):
                found.append((importlib.import_module(str(name)), str(name)))
        else:
            found.append((package.load(), str(name)))
            folders.append(package.folder)
            settings.layers.append(_without_own_keys(package))
    for plugin, name in found:
        plugins.add(plugin, name)
    return folders


def _without_own_keys(package: Package) -> dict[str, Any]:
    return {
        key: entry for key, entry in layer(read_properties(package.file)).items() if key not in ("plugins", "datadir")
    }


def _container(
    plugins: Plugins, chosen: FrameworkSettings, home: ModuleType | None, bindings: Mapping[Any, Any]
) -> Container:
    listed = [packages.import_object(one, home) if isinstance(one, str) else one for one in chosen.modules]
    modules = [DefaultErrorHandlingModule, *plugins.listed("odf_modules"), *listed]
    if chosen.error_handling_module:
        modules.append(_error_module(plugins, chosen.error_handling_module, home))
    container = Container()
    for module in modules:
        with importing(f"the module {getattr(module, '__name__', type(module).__name__)}"):
            container.binder.install(module)
    for kind, value in bindings.items():
        container.binder.bind(
            kind, value if isinstance(value, type) or inspect.isfunction(value) else InstanceProvider(value)
        )
    return container


def _error_module(plugins: Plugins, wanted: Any, home: ModuleType | None) -> Any:
    module = wanted
    if isinstance(wanted, str):
        named = plugins.named("odf_error_handling_modules")
        known = {normal(name): one for name, one in named.items()}
        known |= {normal(getattr(one, "__name__", type(one).__name__)): one for one in named.values()}
        short = normal(wanted.rpartition(".")[2] if wanted.startswith("com.workfusion.") else wanted)
        if short not in known and "." not in wanted and ":" not in wanted and not hasattr(home, wanted):
            raise UsageError(f"errorHandlingModule: {unknown('module', wanted, list(named))}")
        try:
            module = known.get(short) or packages.import_object(wanted, home)
        except UsageError as error:
            raise UsageError(f"errorHandlingModule: {error}") from None
    if isinstance(module, type) and issubclass(module, ErrorHandlingLogic):
        return lambda binder: binder.bind(ErrorHandlingLogic, module)
    is_module = isinstance(module, Module) or (isinstance(module, type) and issubclass(module, Module))
    with importing(f"errorHandlingModule {wanted}"):
        if not is_module or not Container([module]).binder.has_explicit_binding_for(ErrorHandlingLogic):
            raise UsageError(f"errorHandlingModule: {wanted} is not a module that provides an ErrorHandlingLogic")
    return module


def _settings_model(settings: Settings, wanted: Any) -> Plan | None:
    if not (isinstance(wanted, type) and issubclass(wanted, BaseModel)):
        return None
    loaded = settings.load(wanted)
    return Plan(lambda: loaded)
