"""Corrected data for a retry: a field for each variable, which keeps the variable's type."""

from collections.abc import Mapping
from typing import Any

from starlette.datastructures import FormData

from odf.app import InvalidAnswer
from odf.manual.corrections import like
from odf_console.forms import Field, Kind, typed
from odf_console.wording import as_text

MAX_FIELDS = 100
_MASK = "***"
MORE = Field("set", "Other fields", "json", hint='A JSON object, such as {"quantity": 2}. This also changes a type.')
_TYPES = {"int": "whole number", "float": "number", "bool": "true or false", "dict": "JSON object", "list": "JSON list"}


def fields_for(variables: Mapping[str, Any], filled: bool) -> list[Field]:
    """For one record the fields are `filled`. For many they start blank, with one record's values as examples."""
    names = [name for name in variables if name and not name.startswith("_")][:MAX_FIELDS]
    return [*(_field(name, variables[name], filled) for name in names), MORE]


def corrections(variables: Mapping[str, Any], filled: bool, form: FormData) -> dict[str, Any]:
    """Only what the operator changed."""
    changed, problems = {}, {}
    for one in fields_for(variables, filled):
        before = typed("".join(one.shown).replace("\r\n", "\n").replace("\r", "\n").replace("\0", "\ufffd"))
        text, old = typed(form.get(one.key, before)), {} if one is MORE else variables[one.label]
        try:
            if text != before and _MASK in text and _MASK in before:
                problems[one.name] = f"{_MASK} stands for a secret here; give the whole value, or leave the field alone"
            elif text != before:
                changed[one.name] = like(old, text)
        except ValueError:
            problems[one.name] = f"This is not a valid value ({_type_of(old)})"
    if problems:
        raise InvalidAnswer(problems)
    more: dict[str, Any] = changed.pop(MORE.name, {})
    return {name.removeprefix("set."): value for name, value in changed.items()} | more


def _field(name: str, value: Any, filled: bool) -> Field:
    text = "" if value is None else as_text(value)
    kind: Kind = "json" if isinstance(value, dict | list) else "lines" if "\n" in text or "\r" in text else "text"
    hint = _type_of(value) if filled or not text else f"{_type_of(value)}, such as {text[:60]}"
    return Field(f"set.{name}", name, kind, hint=hint, shown=[text] if filled else [])


def _type_of(value: Any) -> str:
    name = type(value).__name__
    return "empty" if value is None else "text" if name == "str" else _TYPES.get(name, name.lower())
