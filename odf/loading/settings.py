"""The framework's own settings, and loading any model of settings."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PositiveInt, ValidationError
from pydantic.alias_generators import to_camel

from odf.core import UsageError
from odf.loading.keys import Keys
from odf.loading.sources import fill

M = TypeVar("M", bound=BaseModel)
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


class Settings:
    """Loads models from `keys`. `folder_of` says in which use case's folder a model is defined."""

    def __init__(self, keys: Keys, folder_of: Callable[[object], Path]) -> None:
        self._keys, self._folder_of = keys, folder_of

    def load(self, model: type[M]) -> M:
        """Any pydantic model, filled from the keys that match its fields."""
        try:
            loaded = fill(model, self._keys)
        except ValidationError as error:
            raise UsageError("; ".join(map(self._describe, error.errors()))) from None
        _anchor_defaults(loaded, self._folder_of(model))
        return loaded

    def _describe(self, problem: Any) -> str:
        names = [to_camel(part) for part in problem["loc"] if isinstance(part, str)]
        for depth in range(len(names), 0, -1):
            if entry := self._keys.entry("".join(names[:depth])):
                return f"{entry.origin}: '{entry.key}': {problem['msg']}"
        if problem["type"] == "missing":
            return f"the setting '{'.'.join(names)}' is missing; add it to usecase.properties"
        return f"settings: {problem['msg']}"


def _anchor_defaults(loaded: BaseModel, folder: Path) -> None:
    for name, value in vars(loaded).items():
        if isinstance(value, Path):
            vars(loaded)[name] = folder / value.expanduser()
        elif isinstance(value, BaseModel):
            _anchor_defaults(value, folder)
