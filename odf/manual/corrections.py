"""A person's correction of a variable keeps the variable's type, which neither a terminal nor JSON can say."""

import json
import re
from collections.abc import Mapping
from datetime import date
from decimal import Decimal
from typing import Any
from uuid import UUID

from pydantic import TypeAdapter

from odf.core import values

_NOUNS = {
    "int": "a number",
    "float": "a number",
    "Decimal": "a number",
    "bool": "true or false",
    "date": "a date such as 2030-01-31",
    "datetime": "a time such as 2030-01-31T08:00",
    "dict": "a JSON object",
    "list": "a JSON list",
}


class Typed(str):
    """Text as a person typed it, still to be given the type of the variable that it corrects."""


class FromJson(dict[str, Any]):
    """Corrections that came as JSON, where a date or a `Decimal` can only be text."""


def corrected(variables: Mapping[str, Any], given: Mapping[str, Any]) -> values.Variables:
    """`given` has `Typed` texts or JSON's values. A `ValueError` names one that doesn't fit."""
    fitted = {}
    for name, value in given.items():
        old = variables.get(name)
        try:
            fitted[name] = like(old, str(value)) if isinstance(value, Typed) else _keeping_types(old, value)
        except (ValueError, ArithmeticError, RecursionError):
            kind = type(old).__name__
            raise ValueError(
                f"'{name}' holds {_NOUNS.get(kind, f'a {kind}')}, and {value!r:.80} does not fit"
            ) from None
    return fitted


def like(old: Any, text: str) -> Any:
    """The text as a value of `old`'s type. Where there was no value, it is read as JSON if it is JSON."""
    if isinstance(old, str):
        return text
    if not text and old is not None:
        return None
    if old is None or text == "null":
        return json_or_text(text)
    if isinstance(old, dict | list):
        return _keeping_types(old, TypeAdapter(type(old)).validate_python(json_or_text(text)))
    if isinstance(old, date):
        return type(old).fromisoformat(text)  # pydantic would take a number for a Unix time
    if type(old) is int and re.fullmatch(r"\s*-?[1-9]\d{0,2}\.\d{3}\s*", text):
        raise ValueError("it may be thousands or decimals")
    return TypeAdapter(int | Decimal if type(old) is int else type(old)).validate_python(text)


def exact_json(text: str | bytes) -> Any:
    """A fraction becomes a `Decimal`, as in a submitted file, so that no digit is lost."""
    try:
        return json.loads(text, parse_float=Decimal, parse_constant=_refuse_constant)
    except (ArithmeticError, RecursionError):
        raise ValueError("it is too large or too deep") from None


def _refuse_constant(name: str) -> None:
    raise ValueError(f"it holds {name}; send null for a missing value")


def json_or_text(text: str) -> Any:
    """A phone's keyboard makes `false` into `False`."""
    try:
        return exact_json(text.lower() if text.lower() in ("true", "false") else text)
    except ValueError:
        return text


def _keeping_types(old: Any, new: Any) -> Any:
    """JSON shows a `Decimal` or a date as text, and has one kind of fraction."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {name: _keeping_types(old.get(name), value) for name, value in new.items()}
    if isinstance(old, list) and isinstance(new, list) and old:
        return [_keeping_types(old[min(place, len(old) - 1)], value) for place, value in enumerate(new)]
    if isinstance(old, float | Decimal) and type(new) in (int, float, Decimal):
        return type(old)(str(new))
    return like(old, new) if isinstance(new, str) and isinstance(old, Decimal | date | UUID) else new
