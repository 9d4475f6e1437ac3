"""Finds a use case, as a folder, a file or an installed name, and imports it."""

import importlib
import importlib.util
import os
import re
import sys
import sysconfig
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from importlib import metadata
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from odf.core import UsageError

FILE = "usecase.properties"


@dataclass(frozen=True)
class UseCasePackage:
    """Where a use case is. `installed` is its module's name, if it was chosen by name."""

    folder: Path
    file: Path
    installed: str | None = None

    def load(self) -> ModuleType:
        with importing(f"the use case in {self.folder}"):
            try:
                return importlib.import_module(self.installed) if self.installed else _import_folder(self.folder)
            except ModuleNotFoundError as error:
                if (self.folder / f"{error.name}.py").is_file():
                    error.msg += f"; a use case is a package, so write `from .{error.name} import ...`"
                raise

    def about(self, key: str) -> str | None:
        """`usecase.code`, `usecase.name` and `usecase.version`, from the package's metadata."""
        if key not in ("usecase.code", "usecase.name", "usecase.version"):
            return None
        field = "version" if key == "usecase.version" else "name"
        found = self._project().get(field) or (self._distribution and getattr(self._distribution, field))
        return None if found is None else str(found)

    def _project(self) -> dict[str, Any]:
        """The `[project]` of a pyproject.toml in or above the folder."""
        import tomllib

        above = self.folder.parent.parent if self.folder.parent.name == "src" else self.folder.parent
        for file in (self.folder / "pyproject.toml", above / "pyproject.toml"):
            if file.is_file():
                with importing(str(file)):
                    return dict(tomllib.loads(file.read_text("utf-8-sig")).get("project", {}))
        return {}

    @cached_property
    def _distribution(self) -> metadata.Distribution | None:
        module = self.installed or self.folder.name
        for entry in metadata.entry_points(group="odf.usecases", module=module):
            return entry.dist
        owners = metadata.packages_distributions().get(module.partition(".")[0])  # slow: it reads every RECORD
        return metadata.distribution(owners[0]) if owners else None


def find(target: str | Path, start: Path) -> UseCasePackage | None:
    """A path wins over an installed use case of the same name."""
    path = (start / os.path.expanduser(target)).resolve()  # noqa: PTH111 - Path's raises on an unknown user
    if path.is_file() and path.suffix in (".py", ".bpmn"):
        raise UsageError(f"{target} is no properties file; a use case is a folder with a {FILE}")
    if path.is_file():
        return UseCasePackage(path.parent, path)
    if (path / FILE).is_file():
        return UseCasePackage(path, path / FILE)
    name = str(target)
    name = next((entry.module for entry in metadata.entry_points(group="odf.usecases", name=name)), name)
    try:
        spec = importlib.util.find_spec(name) if re.fullmatch(r"\w+(\.\w+)*", name) else None
    except (ImportError, ValueError):
        return None
    folders = [Path(folder).resolve() for folder in (spec and spec.submodule_search_locations) or ()]
    return next((UseCasePackage(folder, folder / FILE, name) for folder in folders if (folder / FILE).is_file()), None)


def locate(target: str | Path, start: Path) -> UseCasePackage:
    if package := find(target, start):
        return package
    installed = ", ".join(sorted(metadata.entry_points(group="odf.usecases").names)) or "none"
    path = (start / target).resolve()
    problem = f"{path} has no {FILE}" if path.is_dir() else f"'{target}' is no folder, file or installed use case"
    raise UsageError(f"{problem}. Choose one with -u (installed: {installed}), or make one with `odf new NAME`")


def import_module(name: str, home: ModuleType | None) -> ModuleType:
    """The use case `home`'s own modules may be named without their package, or under its folder's name."""
    first, folder = name.partition(".")[0], Path(next(iter(getattr(home, "__path__", ())), ""))
    if home and (not name or (folder / f"{first}.py").is_file() or (folder / first / "__init__.py").is_file()):
        name = f"{home.__name__}.{name}".rstrip(".")
    elif home and first == folder.name:
        name = home.__name__ + name.removeprefix(first)
    return importlib.import_module(name)


def import_object(path: str, home: ModuleType | None) -> Any:
    """`package.module.Name`, or `package.module:Name`."""
    module, _, name = path.replace(":", ".").rpartition(".")
    with importing(f"'{path}'"):
        return getattr(import_module(module, home), name)


@contextmanager
def importing(what: str) -> Iterator[None]:
    """Turn whatever a user's module raises into one message, with the line to look at."""
    try:
        yield
    except UsageError:
        raise
    except (Exception, SystemExit) as error:
        not_theirs = (f"{Path(__file__).parents[1]}{os.sep}", "<", *map(sysconfig.get_path, ("stdlib", "purelib")))
        frames = [one for one in traceback.extract_tb(error.__traceback__) if not one.filename.startswith(not_theirs)]
        place = f" ({frames[-1].filename}, line {frames[-1].lineno})" if frames else ""
        raise UsageError(f"can't load {what}: {type(error).__name__}: {error}{place}") from error


def _import_folder(folder: Path) -> ModuleType:
    """Import the folder under its own name, unless that would hide a real module such as `email`."""
    for module in list(sys.modules.values()):  # a second import would have other classes than a test binds fakes to
        if type(module) is ModuleType and vars(module).get("__path__") == [str(folder)]:
            return module
    for name in (plain := re.sub(r"\W", "_", folder.name), f"odf_usecase_{plain}"):
        present = sys.modules.get(name)
        spec = present.__spec__ if present else importlib.util.find_spec(name) if name else None
        if spec and [Path(one).resolve() for one in spec.submodule_search_locations or ()] == [folder]:
            return present or importlib.import_module(name)
        if name and (spec is None or spec.origin is None or hasattr(present, "__odf_folder__")):
            break
    return _execute(name, folder)


def _execute(name: str, folder: Path) -> ModuleType:
    for stale in [one for one in sys.modules if one.partition(".")[0] == name]:
        del sys.modules[stale]
    init = folder / "__init__.py"
    spec = (
        importlib.util.spec_from_file_location(name, init)
        if init.is_file()
        else ModuleSpec(name, None, is_package=True)
    )
    assert spec
    spec.submodule_search_locations = [str(folder)]
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    vars(module)["__odf_folder__"] = folder
    importlib.invalidate_caches()
    try:
        if init.is_file() and spec.loader:
            spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module
