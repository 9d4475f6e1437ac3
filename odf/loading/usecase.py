"""Loads a use case's settings and plugins."""

import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from types import ModuleType
from typing import Any

from odf.core import Process, UsageError
from odf.loading import packages
from odf.loading.keys import Keys, normal
from odf.loading.packages import UseCasePackage
from odf.loading.plugins import Plugins
from odf.loading.properties import Entry, read_properties
from odf.loading.settings import FrameworkSettings, Settings
from odf.loading.sources import KeySource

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
    entries: Sequence[Entry] = ()
    """Without a `target`, settings that stand where its file would, such as a site's."""


@dataclass(frozen=True)
class Included:
    """A use case that another names in `plugins`: its file's entries by normal key, and those that it names itself."""

    entries: dict[str, Entry]
    includes: set[Path] = field(default_factory=set)


class Loaded:
    """A use case whose code is imported, whose keys are read and whose plugins are registered.

    `homes` has the module of the use case, and of each use case that it names as a plugin, by folder.
    """

    def __init__(self, recipe: Recipe) -> None:
        package = self.package = None if recipe.target is None else packages.locate(recipe.target, recipe.start)
        self.base = package.folder if package else recipe.start
        installed = package and package.installed
        self.default_data = _user_data() / installed if installed else self.base / ".odf"
        self.keys = Keys(self._placeholder)
        self.keys.add(Entry(key, value, f"-D {key}", recipe.start) for key, value in recipe.defines.items())
        variables = {name: value for name, value in os.environ.items() if name.startswith("ODF_")}
        self.keys.add(Entry(name[4:], value, name, recipe.start) for name, value in variables.items())
        self.keys.add(read_properties(package.file) if package else recipe.entries)
        self.settings = Settings(self.keys, self.folder_of)
        self.plugins = Plugins()
        self.included: dict[Path, Included] = {}
        self.error_binding: Entry | None = None
        """The last injector module that binds `ErrorHandlingLogic`, as if it were a key."""
        self.homes: dict[Path, ModuleType] = {package.folder: package.load()} if package else {}
        self._add_plugins(self.keys.entry("plugins"), set())
        if package:
            self.plugins.add(self.homes[self.base], self.homes[self.base].__name__)

    def home_of(self, entry: Entry | None) -> ModuleType | None:
        """The use case whose modules this entry may name without their package."""
        return self.homes.get(entry.base if entry and entry.source else self.base)

    def folder_of(self, thing: object) -> Path:
        """The folder of the use case that defines a module, a class or an object's class; else the chosen one's."""
        module = thing if isinstance(thing, ModuleType) else sys.modules.get(getattr(thing, "__module__", ""))
        file = getattr(module, "__file__", None) if self.included else None
        above = takewhile(lambda one: one.name != "site-packages", Path(file).resolve().parents if file else ())
        return next((one for one in above if one in self.homes), self.base)

    def _placeholder(self, name: str) -> str | None:
        if normal(name) == "datadir":
            return str(self.default_data)
        return self.package.about(name) if self.package else None

    def _add_plugins(self, entry: Entry | None, folders: set[Path]) -> None:
        """The folders of those that are use cases are added to `folders`."""
        if entry and entry.value:
            source, field = KeySource(FrameworkSettings, self.keys), FrameworkSettings.model_fields["plugins"]
            wanted = source.prepare_field_value("plugins", field, entry, False)
            for plugin in wanted if isinstance(wanted, list | tuple) else [wanted]:
                self._add_plugin(plugin, entry.base, folders)

    def _add_plugin(self, plugin: object, base: Path, folders: set[Path]) -> None:
        name = str(plugin)
        if not isinstance(plugin, str | Path):
            self.plugins.add(plugin, getattr(plugin, "__name__", type(plugin).__name__))
        elif name in self.plugins.broken:
            raise UsageError(f"this use case needs the plugin '{name}': {self.plugins.broken[name]}")
        elif name in self.plugins.extensions:
            return
        elif package := packages.find(plugin, base):
            folders.add(package.folder)
            self._add_use_case(package)
        else:
            with packages.importing(f"the plugin '{name}'"):
                self.plugins.add(packages.import_module(name, self.homes.get(base) or self.homes.get(self.base)), name)

    def _add_use_case(self, package: UseCasePackage) -> None:
        if package.folder in self.homes:
            return
        home = self.homes[package.folder] = package.load()
        entries = {normal(entry.key): entry for entry in read_properties(package.file)}
        included = self.included[package.folder] = Included(
            {key: entries[key] for key in entries if key not in _NOT_INHERITED}
        )
        self.keys.add(included.entries.values())
        self._add_plugins(entries.get("plugins"), included.includes)
        self.plugins.add(home, home.__name__)


def _user_data() -> Path:
    from platformdirs import user_data_path

    return user_data_path("odf", False)
