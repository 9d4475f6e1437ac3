"""A person's correction of a variable gets a type, which neither a terminal nor JSON can say.

It is that of the process's input model, or else that of the value which it replaces. No validator runs, so this can be
done inside a commit, for each record by itself.
"""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, datetime, time, tzinfo
from decimal import Decimal
from enum import Enum
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin
from uuid import UUID

import pydantic
from pydantic import AwareDatetime, BaseModel, NaiveDatetime

from odf.core import values
from odf.core.typed import is_model
from odf.engine import Changes, Token, kin
from odf.manual import texts

_NOUNS: dict[Any, str] = {
    str: "text", int: "a number", float: "a number", Decimal: "a number", bool: "true or false", date: "a date",
    datetime: "a date and time", time: "a time of day", UUID: "a UUID", dict: "a JSON object", list: "a JSON list",
}  # fmt: skip
_PLAIN: dict[Any, type] = {
    **dict.fromkeys((AwareDatetime, NaiveDatetime, pydantic.PastDatetime, pydantic.FutureDatetime), datetime),
    **dict.fromkeys((pydantic.PastDate, pydantic.FutureDate), date),
    **dict.fromkeys((tuple, set, frozenset), list),
    pydantic.EmailStr: str,
}


class Typed(str):
    """Text as a person typed it, still to be given a type. `zone` is theirs, for a time that must have one."""

    zone: tzinfo | None = None


class FromJson(dict[str, Any]):
    """Corrections that came as JSON, where a date or a `Decimal` can only be text."""


class Misfit(ValueError):
    """A correction that doesn't fit. `hint` says what to give instead."""

    def __init__(self, name: str, kind: "VariableType", value: Any, hint: str) -> None:
        super().__init__(f"'{name}' holds {kind.noun}, and {value!r:.80} does not fit: {hint}")
        self.name, self.hint = name, hint


@dataclass(frozen=True)
class VariableType:
    """What a variable holds. `plain` is `None` where nothing says, and `declared` is the model's own type."""

    plain: type | None
    nullable: bool = True
    declared: Any = None
    choices: tuple[Any, ...] = ()

    @classmethod
    def of(cls, annotation: Any, old: Any) -> "VariableType":
        """As the annotation says if it names one type, and else as the old value is."""
        options = _options(annotation)
        if len(named := [one for one in options if one is not NoneType]) == 1:
            declared, nullable = named[0], NoneType in options
            origin = get_origin(declared) or declared
            if origin is Literal or (isinstance(origin, type) and issubclass(origin, Enum)):
                choices = tuple(getattr(one, "value", one) for one in get_args(declared) or declared)
                return cls(type(choices[0]), nullable, declared, choices)
            if (plain := dict if is_model(origin) else _PLAIN.get(origin, origin)) in _NOUNS:
                return cls(plain, nullable, declared)
        return cls(type(old) if type(old) in _NOUNS else None)

    @property
    def noun(self) -> str:
        return f"one of {', '.join(map(str, self.choices))}" if self.choices else _NOUNS.get(self.plain, "nothing")

    def inside(self, key: str | None) -> Any:
        """The annotation of an item of this list, or of a field of this object."""
        if is_model(self.declared):
            return annotations_of(self.declared).get(key or "")
        inner = [one for one in get_args(self.declared) if one is not ...]
        return inner[-1] if len(inner) == 1 + (self.plain is dict) else None


def _options(annotation: Any) -> list[Any]:
    if (origin := get_origin(annotation)) is Annotated:
        return _options(get_args(annotation)[0])
    if origin in (Union, UnionType):
        return [option for one in get_args(annotation) for option in _options(one)]
    return [] if annotation is None else [annotation]


def annotations_of(model: type[BaseModel] | None) -> dict[str, Any]:
    """By the names that a record has them under."""
    fields = model.model_fields if model else {}
    return {field.serialization_alias or name: field.annotation for name, field in fields.items()}


def declared_for(model: type[BaseModel] | None, variables: Mapping[str, Any], is_child: bool) -> dict[str, Any]:
    """A split's child has variables of its own, which may only share their names with the input's."""
    declared = annotations_of(model)
    return {name: declared[name] for name in declared if not is_child or variables.get(name, "") is None}


def corrected_at(changes: Changes, token: Token, given: Mapping[str, Any]) -> values.Variables:
    """For the token's record, by today's input model of its process."""
    graph, variables = changes.engine.catalog.graphs.get(token.process), values.decode(token.variables)
    is_child = kin.SplitFrom in token.record.txn.data and token.record_id == token.record.txn_id
    return corrected(variables, given, declared_for(graph.input if graph else None, variables, is_child))


def corrected(
    variables: Mapping[str, Any], given: Mapping[str, Any], declared: Mapping[str, Any] | None = None
) -> values.Variables:
    """`given` has `Typed` texts or JSON's values, and `declared` has annotations. Raises `Misfit`."""
    fitted = {}
    for name, value in given.items():
        kind = VariableType.of((declared or {}).get(name), variables.get(name))
        try:
            fitted[name] = _fit(kind, variables.get(name), value, getattr(value, "zone", None))
        except ValueError as error:
            raise Misfit(name, kind, value, str(error)) from None
        except RecursionError:
            raise Misfit(name, kind, value, "it is too deep") from None
    return fitted


def _fit(kind: VariableType, old: Any, value: Any, zone: tzinfo | None) -> Any:
    if isinstance(value, Typed):
        return _from_text(kind, old, str(value), zone)
    if kind.plain is dict and isinstance(value, dict):
        old = old if isinstance(old, dict) else {}
        kinds = {key: VariableType.of(kind.inside(key), old.get(key)) for key in value}
        return {key: _inner(f"'{key}'", kinds[key], old.get(key), item, zone) for key, item in value.items()}
    if kind.plain is list and isinstance(value, list):
        olds = old if isinstance(old, list) and old else [None]
        pairs = enumerate(((olds[min(place, len(olds) - 1)], item) for place, item in enumerate(value)), 1)
        return [
            _inner(f"item {n}", VariableType.of(kind.inside(None), was), was, item, zone) for n, (was, item) in pairs
        ]
    if kind.declared is None:  # JSON says its own type, where it has one
        is_text = isinstance(value, str) and kind.plain in (Decimal, date, datetime, UUID)
        is_fraction = kind.plain in (float, Decimal) and type(value) in (int, float, Decimal)
        return _from_text(kind, old, str(value), zone) if is_text or is_fraction else value
    if value is None and kind.nullable:
        return None
    if value is None or isinstance(value, dict | list):
        raise ValueError(f"give {kind.noun}")
    return _from_text(kind, old, str(value), zone)


def _inner(place: str, kind: VariableType, old: Any, value: Any, zone: tzinfo | None) -> Any:
    try:
        return _fit(kind, old, value, zone)
    except ValueError as error:
        raise ValueError(f"in {place}, {error}") from None


def _from_text(kind: VariableType, old: Any, text: str, zone: tzinfo | None) -> Any:
    if kind.plain is None:
        return json_or_text(text)
    if kind.plain is str and not kind.choices:
        return None if kind.declared and kind.nullable and not text else text
    if kind.nullable and text.strip() in ("", "null"):
        return None
    if kind.choices:
        return _chosen(kind, text.strip())
    if kind.plain in (dict, list):
        if not isinstance(value := json_or_text(text), kind.plain):
            raise ValueError(f"give {kind.noun}")
        return _fit(kind, old, value, zone)
    if kind.plain is int and kind.declared is None and "." in text:  # a whole amount may be corrected to a fraction
        if re.fullmatch(r"\s*-?[1-9]\d{0,2}\.\d{3}\s*", text):
            raise ValueError("it may be thousands or decimals")
        return texts.read(Decimal, text)
    value = texts.read(kind.plain, text)
    if isinstance(value, datetime):
        return _zoned(value, kind, old, zone)
    return value.isoformat() if isinstance(value, time) else value


def _chosen(kind: VariableType, text: str) -> Any:
    for choice in kind.choices:
        if text == str(choice):
            return choice
    raise ValueError(f"give {kind.noun}")


def _zoned(new: datetime, kind: VariableType, old: Any, zone: tzinfo | None) -> datetime:
    """It keeps the old value's zone, unless it names another."""
    if kind.declared is NaiveDatetime and new.tzinfo:
        raise ValueError("give the time without a zone")
    own = old.tzinfo if isinstance(old, datetime) and kind.declared is not NaiveDatetime else None
    if own and (new.tzinfo is None or new.replace(tzinfo=own).utcoffset() == new.utcoffset()):
        return new.replace(tzinfo=own)
    if kind.declared is AwareDatetime and new.tzinfo is None:
        return new.replace(tzinfo=zone) if zone else new.astimezone()
    return new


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
