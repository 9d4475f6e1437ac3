"""Fills a pydantic model from the use case's keys, through a pydantic-settings source."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar, get_args, get_origin

from loguru import logger
from pydantic import BaseModel
from pydantic.fields import FieldInfo
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource

from odf.loading.keys import Keys, path_of
from odf.loading.properties import BACKSLASHES, Entry

M = TypeVar("M", bound=BaseModel)
_LISTS = {list, tuple, set, frozenset, Sequence}


class KeySource(PydanticBaseSettingsSource):
    """Gives each field the strongest key of its name. With a `prefix` such as `shop.`, it fills a model in `outer`."""

    def __init__(self, model: type[Any], keys: Keys, prefix: str = "", outer: type[Any] | None = None) -> None:
        super().__init__(model)
        self._keys, self._prefix, self._outer = keys, prefix, outer or model

    def __call__(self) -> dict[str, Any]:
        values = {}
        for name, field in self.settings_cls.model_fields.items():
            found, alias, is_complex = self.get_field_value(field, name)
            if found is not None:
                values[alias] = self.prepare_field_value(name, field, found, is_complex)
        return values

    def get_field_value(self, field: FieldInfo, field_name: str) -> tuple["Entry | KeySource | None", str, bool]:
        """The field's entry, or the source of its nested model. An empty value counts only for plain text."""
        alias = field.validation_alias if isinstance(field.validation_alias, str) else field_name
        entry = self._keys.read(self._outer, field, self._prefix, alias, field_name)
        if entry and entry.value is not None:
            return entry if field.annotation is str or not self._keys.is_blank(entry) else None, alias, False
        if (inner := _model_in(field.annotation)) and self._keys.has_any_under(self._prefix + alias):
            return KeySource(inner, self._keys, f"{self._prefix}{alias}.", self._outer), alias, True
        return None, alias, False

    def prepare_field_value(self, field_name: str, field: FieldInfo, value: Any, value_is_complex: bool) -> Any:
        """An entry as the field's type wants it: placeholders filled, a list split, a path made absolute."""
        if value_is_complex:
            return value()
        entry, kinds = value, _kinds(field.annotation)
        value = entry.value if entry.source is None else self._keys.text(entry)
        if entry.has_single_backslash():
            if Path in kinds:
                raise entry.mistake(BACKSLASHES)
            if re.search(r"\\[^\\tnrf]", (entry.source or "").replace("\\\\", "")):
                logger.warning("{}", entry.mistake(BACKSLASHES))
        if isinstance(value, str) and (kinds & {dict, Mapping} or (kinds & _LISTS and value.startswith("["))):
            try:
                value = self.decode_complex_value(field_name, field, value)
            except (ValueError, RecursionError) as error:
                raise entry.mistake(f"must be JSON: {error}") from None
        elif isinstance(value, str) and kinds & _LISTS:
            value = [item.strip() for item in value.split(",") if item.strip()]
        if Path not in kinds or isinstance(value, Mapping):
            return value
        return [path_of(entry, item) for item in value] if isinstance(value, list | tuple) else path_of(entry, value)


def fill(model: type[M], keys: Keys) -> M:
    """A `BaseSettings` model also reads the sources that it declares, such as an `env_file`, after the keys."""
    if not issubclass(model, BaseSettings):
        return model(**KeySource(model, keys)())

    def sources(
        cls: object, /, settings_cls: type[BaseSettings], **usual: Any
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        own = model.settings_customise_sources(settings_cls, **usual)
        # Without a prefix, a field named `user` or `path` would be filled from any shell's variables.
        unsafe = None if model.model_config.get("env_prefix") else usual["env_settings"]
        return (KeySource(model, keys), *(source for source in own if source is not unsafe))

    members = {"settings_customise_sources": classmethod(sources), "__module__": model.__module__}
    filled: M = type(model.__name__, (model,), members)()
    return filled


def _kinds(annotation: Any) -> set[Any]:
    inner = (_kinds(one) for one in get_args(annotation) if isinstance(one, type) or get_origin(one))
    return {get_origin(annotation) or annotation}.union(*inner)


def _model_in(annotation: Any) -> type[BaseModel] | None:
    kinds = _kinds(annotation)
    models = (kind for kind in kinds if isinstance(kind, type) and issubclass(kind, BaseModel))
    return None if kinds & {*_LISTS, dict, Mapping} else next(models, None)
