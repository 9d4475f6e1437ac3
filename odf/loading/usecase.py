"""Loads a use case's settings and plugins."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

from odf.core import Process, UsageError
from odf.loading import packages
from odf.loading.packages import Package
from odf.loading.plugins import Plugins
from odf.loading.properties import Entry, read_properties
from odf.loading.settings import FrameworkSettings, Settings, normal

_NOT_INHERITED = ("code", "datadir", "plugins")


@dataclass(frozen=True)
class Recipe:
    """All that makes an engine. Without a `target`, the use case is just `processes` and the `plugins` setting."""

    target: str | Path | None
    defines: Mapping[str, Any] = field(default_factory=dict)
    bindings: Mapping[Any, Any] = field(default_factory=dict)
    processes: Sequence[Process] = ()
    start: Path = field(default_factory=Path.cwd)
    test_folder: Path | None = None


class Loaded:
    """`homes` has the module of the use case, and of each use case that it names as a plugin, by folder."""

    def __init__(self, recipe: Recipe) -> None:
        package = self.package = None if recipe.target is None else packages.locate(recipe.target, recipe.start)
        self.base = package.folder if package else recipe.start
        installed = package and package.installed
        self.default_data = _user_data() / installed if installed else self.base / ".odf"
        self.settings = Settings(self.base, self._placeholder)
        self.settings.add(Entry(key, value, f"-D {key}", recipe.start) for key, value in recipe.defines.items())
        variables = {name: value for name, value in os.environ.items() if name.startswith("ODF_")}
        self.settings.add(Entry(name[4:], value, name, recipe.start) for name, value in variables.items())
        self.settings.add(read_properties(package.file) if package else [])
        self.plugins = Plugins()
        self.homes: dict[Path, ModuleType] = {package.folder: package.load()} if package else {}
        self._add_plugins(self.settings.entry("plugins"))
        if package:
            self.plugins.add(self.homes[self.base], self.homes[self.base].__name__)

    def home_of(self, key: str) -> ModuleType | None:
        """The use case whose modules that setting may name without their package."""
        entry = self.settings.entry(key)
        return self.homes.get(entry.base if entry and entry.source else self.base)

    def _placeholder(self, name: str) -> str | None:
        if normal(name) == "datadir":
            return str(self.default_data)
        return self.package.about(name) if self.package else None

    def _add_plugins(self, entry: Entry | None) -> None:
        if entry and entry.value:
            wanted: Any = self.settings.value(entry, FrameworkSettings.model_fields["plugins"])
            for plugin in wanted if isinstance(wanted, list | tuple) else [wanted]:
                self._add_plugin(plugin, entry.base)

    def _add_plugin(self, plugin: object, base: Path) -> None:
        name = str(plugin)
        if not isinstance(plugin, str | Path):
            self.plugins.add(plugin, getattr(plugin, "__name__", type(plugin).__name__))
        elif name in self.plugins.broken:
            raise UsageError(f"this use case needs the plugin '{name}': {self.plugins.broken[name]}")
        elif name in self.plugins.extensions:
            return
        elif package := packages.find(plugin, base):
            self._add_use_case(package)
        else:
            with packages.importing(f"the plugin '{name}'"):
                self.plugins.add(packages.import_module(name, self.homes.get(base) or self.homes.get(self.base)), name)

    def _add_use_case(self, package: Package) -> None:
        if package.folder in self.homes:
            return
        home = self.homes[package.folder] = package.load()
        entries = read_properties(package.file)
        self.settings.add(entry for entry in entries if normal(entry.key) not in _NOT_INHERITED)
        self._add_plugins(next((entry for entry in reversed(entries) if normal(entry.key) == "plugins"), None))
        self.plugins.add(home, home.__name__)


def _user_data() -> Path:
    from platformdirs import user_data_path

    return user_data_path("odf", False)
