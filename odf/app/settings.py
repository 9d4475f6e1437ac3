"""Settings, strongest first: `-D`, `ODF_*` variables, the chosen file, the files of its plugins."""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar, get_args, get_origin

from pydantic import BaseModel, PositiveInt, ValidationError
from pydantic.alias_generators import to_camel
from pydantic.fields import FieldInfo
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource

from odf.app.properties import Entry, backslash_error
from odf.core import UsageError

M = TypeVar("M", bound=BaseModel)
Layer = dict[str, Entry]
_PLACEHOLDER = re.compile(r"\$(\$?)\{([^}]*)\}")


class FrameworkSettings(BaseSettings):
    code: str | None = None
    name: str | None = None
    version: str = "1"
    error_handling_module: Any = None
    modules: list[Any] = []
    plugins: list[Any] = []
    data_dir: Path | None = None
    database_url: str | None = None
    concurrency: PositiveInt = 1


class LogSettings(BaseModel):
    log_level: str = "INFO"
    log_format: str = "text"


def normal(key: str) -> str:
    """`errorHandlingModule`, `error_handling_module` and `ERROR_HANDLING_MODULE` are one key."""
    return re.sub(r"[-_.\s]", "", key).lower()


def layer(entries: Iterable[Entry]) -> Layer:
    return {normal(entry.key): entry for entry in entries}


class Settings:
    """Every key that was given. `metadata` looks up the `${usecase...}` values that none gives."""

    def __init__(
        self, defines: Mapping[str, object], file: list[Entry], base: Path, metadata: Callable[[str], str | None]
    ) -> None:
        here = Path.cwd()
        self._base, self._metadata = base, metadata
        self.layers = [
            layer(Entry(key, value, f"-D {key}", here) for key, value in defines.items()),
            layer(Entry(key[4:], value, key, here) for key, value in os.environ.items() if key.startswith("ODF_")),
            layer(file),
        ]
        self._declared: set[str] = set()

    def entry(self, key: str) -> Entry | None:
        return next((found[normal(key)] for found in self.layers if normal(key) in found), None)

    def load(self, model: type[M]) -> M:
        """Any pydantic model, filled from the keys that match its fields."""

        def sources(cls: type[BaseSettings], settings_cls: type[BaseSettings], **standard: object) -> tuple[Any, ...]:
            return tuple(_Source(settings_cls, self, found) for found in self.layers)

        bases = (model,) if issubclass(model, BaseSettings) else (model, BaseSettings)
        members = {"settings_customise_sources": classmethod(sources), "__module__": model.__module__}  # type: ignore[arg-type]
        self._declared |= {key for name, field in model.model_fields.items() for key in _keys(name, field)}
        try:
            loaded: M = type(model.__name__, bases, members)()
        except ValidationError as error:
            raise UsageError("; ".join(map(self._describe, error.errors()))) from None
        for name, value in vars(loaded).items():
            if isinstance(value, Path):  # a default that is a relative path
                vars(loaded)[name] = self._base / value
        return loaded

    def refuse_near_misses(self) -> None:
        """Call once every model has been loaded, so that their keys are known."""
        framework = {normal(name): to_camel(name) for name in FrameworkSettings.model_fields}
        for found in self.layers:
            for key, entry in found.items():
                if key not in self._declared and (close := get_close_matches(key, framework, 1, cutoff=0.8)):
                    raise UsageError(
                        f"{entry.origin}: unknown key '{entry.key}'; did you mean '{framework[close[0]]}'?"
                    )

    def value(self, entry: Entry, field: FieldInfo) -> object:
        value = self._text(entry, ()) if entry.from_file else entry.value
        kinds = _kinds(field.annotation)
        if Path in kinds and entry.stray_backslash:
            raise backslash_error(entry.key, entry.origin)
        if isinstance(value, str) and kinds & {list, tuple, set, frozenset}:
            value = [item.strip() for item in value.split(",") if item.strip()]
        if Path not in kinds:
            return value
        return [_path(entry, item) for item in value] if isinstance(value, list) else _path(entry, value)

    def _text(self, entry: Entry, trail: tuple[str, ...]) -> str:
        def fill(match: re.Match[str]) -> str:
            name = match[2].strip()
            found = match[0][1:] if match[1] else self._look_up(name, (*trail, normal(entry.key)))
            if found is None:
                raise UsageError(
                    f"{entry.origin}: nothing gives ${{{name}}} for '{entry.key}'; set it with -D {name}=..."
                )
            return found

        return _PLACEHOLDER.sub(fill, str(entry.value)) if entry.from_file else str(entry.value)

    def _look_up(self, name: str, trail: tuple[str, ...]) -> str | None:
        entry = None if normal(name) in trail else self.entry(name)
        if entry is None or entry.from_file:
            for variable in (name, re.sub(r"\W", "_", name).upper()):
                if variable in os.environ:
                    return os.environ[variable]
        if entry is None:
            return self._metadata(name)
        text = self._text(entry, trail)
        return str(_path(entry, text)) if normal(name) == "datadir" else text

    def _describe(self, problem: Any) -> str:
        name = str(problem["loc"][0]) if problem["loc"] else ""
        if entry := self.entry(name):
            return f"{entry.origin}: '{entry.key}': {problem['msg']}"
        if problem["type"] == "missing":
            return f"the setting '{to_camel(name)}' is missing; add it to usecase.properties"
        return f"settings: {problem['msg']}"


class _Source(PydanticBaseSettingsSource):
    """One layer's values for the fields that no stronger layer gives. An empty value asks for the default."""

    def __init__(self, model: type[BaseSettings], settings: Settings, found: Layer) -> None:
        super().__init__(model)
        self._settings, self._layer = settings, found

    def get_field_value(self, field: FieldInfo, field_name: str) -> tuple[Any, str, bool]:
        key = field.alias or field_name
        entry = next((self._layer[one] for one in _keys(field_name, field) if one in self._layer), None)
        if entry is None or self._settings.entry(entry.key) is not entry:
            return None, key, False
        blank = entry.value is None or (entry.value == "" and field.annotation is not str)
        return None if blank else self._settings.value(entry, field), key, False

    def __call__(self) -> dict[str, Any]:
        found = (self.get_field_value(field, name) for name, field in self.settings_cls.model_fields.items())
        return {key: value for value, key, _ in found if value is not None}


def _keys(name: str, field: FieldInfo) -> set[str]:
    return {normal(name), normal(field.alias or name)}


def _kinds(annotation: Any) -> set[Any]:
    return {get_origin(annotation) or annotation}.union(
        *(_kinds(one) for one in get_args(annotation) if isinstance(one, type) or get_origin(one))
    )


def _path(entry: Entry, value: object) -> Path:
    if re.search(r"[\x00-\x1f\x7f]", str(value)):
        raise UsageError(
            f"{entry.origin}: the path in '{entry.key}' holds a control character; mind single backslashes"
        )
    return entry.base / Path(str(value)).expanduser()
