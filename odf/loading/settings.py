"""Settings, strongest first: `-D`, `ODF_*` variables, the chosen file, the files of its plugins."""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

from loguru import logger
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PositiveInt, ValidationError
from pydantic.alias_generators import to_camel
from pydantic.fields import FieldInfo

from odf.core import UsageError
from odf.loading.properties import BACKSLASHES, MAX_SIZE, Entry

M = TypeVar("M", bound=BaseModel)
MAX_NESTING = 30
_PLACEHOLDER = re.compile(r"\$(\$?)\{([^{}]*)\}")
_LISTS = {list, tuple, set, frozenset, Sequence}
_Level = Literal["TRACE", "DEBUG", "INFO", "SUCCESS", "WARNING", "ERROR", "CRITICAL"]


def _level(name: object) -> str:
    return re.sub("^WARN$", "WARNING", str(name).upper())


class FrameworkSettings(BaseModel):
    """The keys that docs/settings.md describes."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    code: str | None = None
    name: str | None = None
    version: str | None = None
    error_handling_module: Any = None
    modules: list[Any] = []
    plugins: list[Any] = []
    data_dir: Path | None = None
    database_url: str | None = None
    concurrency: PositiveInt = 1
    lease: float = Field(30, ge=1, le=86400)
    log_level: Annotated[_Level, BeforeValidator(_level)] = "INFO"
    log_format: Annotated[Literal["text", "json"], BeforeValidator(lambda name: str(name).lower())] = "text"


def normal(key: str) -> str:
    """`errorHandlingModule`, `error_handling_module` and `ERROR_HANDLING_MODULE` are one key."""
    return re.sub(r"[-_.\s]", "", key).lower()


class Settings:
    """Every key that was given. `fallback` looks up the placeholders that no key gives."""

    def __init__(self, base: Path, fallback: Callable[[str], str | None]) -> None:
        self._base, self._fallback = base, fallback
        self._entries: dict[str, Entry] = {}
        self._filled: dict[str, str] = {}
        self._used: dict[str, str] = {}

    def add(self, entries: Iterable[Entry]) -> None:
        """Lay these under the keys so far. Of two with one key, the later counts."""
        self._entries = {normal(entry.key): entry for entry in entries} | self._entries

    def entry(self, key: str) -> Entry | None:
        return self._entries.get(normal(key))

    def load(self, model: type[M]) -> M:
        """Any pydantic model, filled from the keys that match its fields."""
        values: dict[str, Any] = dict(self._values(model, ""))
        try:
            loaded = _only_from_arguments(model)(**values) if _reads_environment(model) else model(**values)
        except ValidationError as error:
            raise UsageError("; ".join(map(self._describe, error.errors()))) from None
        self._anchor_defaults(loaded)
        return loaded

    def value(self, entry: Entry, field: FieldInfo) -> object:
        """The entry as the field's type wants it: placeholders filled, a list split, a path made absolute."""
        value = entry.value if entry.source is None else self._text(entry, ())
        kinds = _kinds(field.annotation)
        if entry.has_single_backslash():
            if Path in kinds:
                raise entry.mistake(BACKSLASHES)
            if re.search(r"\\[^\\tnrf]", (entry.source or "").replace("\\\\", "")):
                logger.warning("{}", entry.mistake(BACKSLASHES))
        if isinstance(value, str) and (kinds & {dict, Mapping} or (kinds & _LISTS and value.startswith("["))):
            value = _json(entry, value)
        elif isinstance(value, str) and kinds & _LISTS:
            value = [item.strip() for item in value.split(",") if item.strip()]
        if Path not in kinds or isinstance(value, Mapping):
            return value
        return [_path(entry, item) for item in value] if isinstance(value, list | tuple) else _path(entry, value)

    def check_unused(self) -> None:
        """Call once the models are loaded: a key that nothing reads may be a slip of the pen."""
        for entry in self._entries.values():
            self._text(entry, ())
        framework = {normal(name): to_camel(name) for name in FrameworkSettings.model_fields}
        not_given = {key: name for key, name in self._used.items() if key not in self._entries}
        for key, entry in self._entries.items():
            if key in self._used:
                continue
            if meant := _near(key, framework):
                raise UsageError(f"{entry.origin}: unknown key '{entry.key}'; did you mean '{meant}'?")
            # Beside `url1` in one file, `url2` is no slip. An override that misses its key is one.
            if meant := _near(key, not_given if entry.source else self._used):
                logger.warning("{}: nothing reads the key '{}'; did you mean '{}'?", entry.origin, entry.key, meant)

    def _values(self, model: type[BaseModel], prefix: str) -> Iterator[tuple[str, object]]:
        """An empty value asks for the default, unless the field is plain text. `shop.url` fills a nested model."""
        for name, field in model.model_fields.items():
            alias = field.validation_alias if isinstance(field.validation_alias, str) else name
            self._used |= {normal(prefix + key): prefix + to_camel(key) for key in (name, alias)}
            entry = self.entry(prefix + alias) or self.entry(prefix + name)
            if entry and entry.value is not None:
                if field.annotation is str or not self._is_blank(entry):
                    yield alias, self.value(entry, field)
            elif (inner := _model_in(field.annotation)) and self._has_keys_under(prefix + alias):
                yield alias, dict(self._values(inner, f"{prefix}{alias}."))

    def _is_blank(self, entry: Entry) -> bool:
        return isinstance(entry.value, str) and not self._text(entry, ()).strip()

    def _has_keys_under(self, prefix: str) -> bool:
        return any(key.startswith(normal(prefix)) for key in self._entries)

    def _anchor_defaults(self, loaded: BaseModel) -> None:
        for name, value in vars(loaded).items():
            if isinstance(value, Path):
                vars(loaded)[name] = self._base / value.expanduser()
            elif isinstance(value, BaseModel):
                self._anchor_defaults(value)

    def _text(self, entry: Entry, trail: tuple[str, ...]) -> str:
        """The value with its placeholders filled. Only files have them."""
        key, size = normal(entry.key), 0

        def fill(match: re.Match[str]) -> str:
            nonlocal size
            name = match[2].strip()
            found = match[0][1:] if match[1] else self._look_up(name, (*trail, key))
            if found is None:
                raise entry.mistake(f"needs ${{{name}}}, which nothing gives; write a value, or use -D {name}=...")
            if (size := size + len(found)) > MAX_SIZE:
                raise entry.mistake(f"grows past {MAX_SIZE:,} characters")
            return found

        if entry.source is None:
            return str(entry.value)
        if len(trail) > MAX_NESTING:
            raise entry.mistake(f"lies more than {MAX_NESTING} placeholders deep")
        if key not in self._filled:
            self._filled[key] = _PLACEHOLDER.sub(fill, str(entry.value))
        return self._filled[key]

    def _look_up(self, name: str, trail: tuple[str, ...]) -> str | None:
        entry = None if normal(name) in trail else self.entry(name)
        if entry:
            self._used.setdefault(normal(name), name)
        if entry is None or entry.source is not None:
            for variable in (name, re.sub(r"\W", "_", name).upper()):
                if variable in os.environ:
                    return os.environ[variable]
        if entry is None or (normal(name) == "datadir" and not entry.value):
            return self._fallback(name)
        text = self._text(entry, trail)
        return str(_path(entry, text)) if normal(name) == "datadir" else text

    def _describe(self, problem: Any) -> str:
        names = [to_camel(part) for part in problem["loc"] if isinstance(part, str)]
        for depth in range(len(names), 0, -1):
            if entry := self.entry("".join(names[:depth])):
                return f"{entry.origin}: '{entry.key}': {problem['msg']}"
        if problem["type"] == "missing":
            return f"the setting '{'.'.join(names)}' is missing; add it to usecase.properties"
        return f"settings: {problem['msg']}"


def _reads_environment(model: type[BaseModel]) -> bool:
    """Whether it is a `BaseSettings`, asked without importing that."""
    return hasattr(model, "settings_customise_sources")


def _only_from_arguments(model: type[M]) -> type[M]:
    """Without a prefix, pydantic-settings would fill a field named `user` or `path` from any shell's variables."""

    def sources(cls: object, settings_cls: object, /, init_settings: object, **others: object) -> tuple[object, ...]:
        return (init_settings, *others.values()) if model.model_config.get("env_prefix") else (init_settings,)

    members = {"settings_customise_sources": classmethod(sources), "__module__": model.__module__}
    return type(model.__name__, (model,), members)


def _near(key: str, known: Mapping[str, str]) -> str | None:
    swapped = [f"{key[:at]}{key[at + 1]}{key[at]}{key[at + 2 :]}" for at in range(min(len(key), 40) - 1)]
    close = [one for one in swapped if one in known] or get_close_matches(key, known, 1, cutoff=0.8)
    is_another_word = close and key[2:].endswith(close[0])  # as `release` is to `lease`
    return known[close[0]] if close and not is_another_word else None


def _kinds(annotation: Any) -> set[Any]:
    inner = (_kinds(one) for one in get_args(annotation) if isinstance(one, type) or get_origin(one))
    return {get_origin(annotation) or annotation}.union(*inner)


def _model_in(annotation: Any) -> type[BaseModel] | None:
    kinds = _kinds(annotation)
    models = (kind for kind in kinds if isinstance(kind, type) and issubclass(kind, BaseModel))
    return None if kinds & {*_LISTS, dict, Mapping} else next(models, None)


def _json(entry: Entry, text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise entry.mistake(f"must be JSON: {error}") from None


def _path(entry: Entry, value: object) -> Path:
    if re.search(r"[\x00-\x1f\x7f]", str(value)):
        raise entry.mistake("is a path with a control character in it; mind single backslashes")
    if re.fullmatch(r"[\"'“‘].*[\"'”’]", str(value)):  # noqa: RUF001
        raise entry.mistake("is a path in quotes, which would be part of its name; leave them out")
    return entry.base / os.path.expanduser(str(value))  # noqa: PTH111 - Path.expanduser raises on an unknown user
