"""A record's values as JSON text, and back with their types.

`Decimal`, `date`, `datetime`, `UUID` and integers past 64 bits are stored as `{"$odf": [kind, text]}`. A user's key
that starts with `$odf` gains an underscore, so it can't be taken for that tag.
"""

import math
from collections.abc import Callable, Mapping
from datetime import date, datetime
from decimal import Decimal
from typing import Any
from uuid import UUID

import orjson
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from odf.core.clock import read_datetime, write_datetime
from odf.core.errors import UnstorableValue

Variables = dict[str, Any]

MAX_DEPTH = 100
MAX_SIZE = 16_000_000
_TAG = "$odf"
_WRITERS: dict[type, str] = {datetime: "datetime", date: "date", Decimal: "decimal", UUID: "uuid"}
_READERS: dict[str, Callable[[str], object]] = {
    "datetime": read_datetime,
    "date": date.fromisoformat,
    "decimal": Decimal,
    "uuid": UUID,
    "int": lambda digits: int(digits, 16),
}


class _Refused(Exception):
    def __init__(self, reason: str) -> None:
        self.reason, self.path = reason, ""


class _Room:
    """Counts down the bytes that the text will take at least, so that one that is too large is never built."""

    left = MAX_SIZE

    def take(self, size: int) -> None:
        self.left -= size
        if self.left < 0:
            raise _Refused(f"is too large: a record holds {MAX_SIZE:,} bytes at most")


def pack(variables: Mapping[str, Any]) -> Variables:
    """The JSON form of `variables`, or an `UnstorableValue` that names the field."""
    try:
        return _pack_mapping(variables, 0, _Room())
    except _Refused as refused:
        field = refused.path.lstrip(".")[:200]
        raise UnstorableValue(f"field '{field}' {refused.reason}") from None


def unpack(value: Any) -> Any:
    if type(value) is list:
        return [unpack(item) for item in value]
    if type(value) is not dict:
        return value
    if _TAG in value:
        kind, text = value[_TAG]
        return _READERS[kind](text)
    return {key[:-1] if key.startswith(_TAG) else key: unpack(item) for key, item in value.items()}


def dump(packed: Any) -> str:
    """The text of a value that is in JSON form already."""
    encoded = orjson.dumps(packed)
    if len(encoded) > MAX_SIZE:
        raise UnstorableValue(f"a record holds {MAX_SIZE:,} bytes at most, and this one has {len(encoded):,}")
    return encoded.decode()


def encode(variables: Mapping[str, Any]) -> str:
    return dump(pack(variables))


def decode(text: str) -> Variables:
    packed = orjson.loads(text)
    variables: Variables = unpack(packed) if _TAG in text else packed
    return variables


def merge(text: str, packed: Variables) -> str:
    """The stored variables `text` with the packed ones laid over them."""
    return dump(orjson.loads(text) | packed)


def of_model(model: BaseModel) -> Variables:
    """The fields by alias. What a record has no type for, such as an enum or a time of day, takes its JSON form."""
    return {name: _storable(value) for name, value in model.model_dump(by_alias=True).items()}


def _storable(value: Any) -> Any:
    if value is None or type(value) in (str, int, bool) or isinstance(value, float | Decimal | date | UUID):
        return value
    if isinstance(value, dict):
        return {str(to_jsonable_python(key)): _storable(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [_storable(item) for item in value]
    return to_jsonable_python(value, fallback=str)


def _pack_mapping(mapping: Mapping[str, Any], depth: int, room: _Room) -> Variables:
    packed = {}
    for key, value in mapping.items():
        try:
            if type(key) is not str or not key.isascii():
                if not isinstance(key, str):
                    raise _Refused(f"has a key of type {type(key).__name__}; keys must be text")
                key = _pack(key, depth, _Room())
            room.left -= len(key) + 4
            packed[key + "_" if _TAG in key and key.startswith(_TAG) else key] = _pack(value, depth + 1, room)
        except _Refused as refused:
            refused.path = f".{key}{refused.path}"
            raise
    return packed


def _pack(value: Any, depth: int, room: _Room) -> Any:
    kind = type(value)
    if (kind is int and -(2**63) <= value < 2**63) or kind is bool or value is None:
        return value
    if isinstance(value, str):
        room.take(len(value))
        try:
            return value if kind is str and value.isascii() else str.encode(value).decode()
        except UnicodeEncodeError:
            raise _Refused("holds text that is not valid Unicode") from None
    if isinstance(value, int):
        if -(2**63) <= value < 2**63:
            return int(value)
        room.take(value.bit_length() // 4)
        return {_TAG: ["int", hex(value)]}
    if isinstance(value, float):
        if not math.isfinite(value):
            raise _Refused(f"is {value}, which JSON can't hold; use None")
        return float(value)
    if depth > MAX_DEPTH:
        raise _Refused(f"is nested more than {MAX_DEPTH} deep, or contains itself")
    if kind is dict or isinstance(value, Mapping):
        room.take(2)
        return _pack_mapping(value, depth, room)
    if isinstance(value, list | tuple):
        room.take(2 * len(value))
        return _pack_items(value, depth, room)
    for known, name in _WRITERS.items():
        if isinstance(value, known):
            room.take(20)
            return {_TAG: [name, write_datetime(value) if isinstance(value, datetime) else str(value)]}
    if isinstance(value, BaseModel):
        return _pack_mapping(of_model(value), depth, room)
    raise _Refused(f"is a {kind.__name__}; a record holds JSON's types, Decimal, date, datetime and UUID")


def _pack_items(items: list[Any] | tuple[Any, ...], depth: int, room: _Room) -> list[Any]:
    packed: list[Any] = []
    try:
        for item in items:
            packed.append(_pack(item, depth + 1, room))
    except _Refused as refused:
        refused.path = f"[{len(packed)}]{refused.path}"
        raise
    return packed
