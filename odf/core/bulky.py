"""Reads and changes a few variables of a record without parsing the others again.

Each instance of a multi-instance activity does that, beside a collection that is as long as they are many.
"""

from collections import deque
from collections.abc import Collection
from typing import Any

import orjson

from odf.core import values

_Fields = dict[str, str]
"""Each variable as its part of the record's text: `"name":value`."""
_recent = deque[tuple[str, _Fields]](maxlen=4)


def without(text: str, names: Collection[str]) -> str:
    return _joined({name: field for name, field in _fields(text).items() if name not in names})


def only(text: str, names: Collection[str]) -> values.Variables:
    """Packed."""
    fields = _fields(text)
    packed: values.Variables = orjson.loads(_joined({name: fields[name] for name in names if name in fields}))
    return packed


def merge(text: str, patch: values.Variables) -> str:
    """Like `values.merge`."""
    fields = _fields(text) | _split(patch)
    merged = _joined(fields)
    if len(merged) * (1 if merged.isascii() else 4) > values.MAX_SIZE:
        return values.merge(text, patch)  # which counts the bytes, and refuses too many
    _recent.appendleft((merged, fields))
    return merged


def _fields(text: str) -> _Fields:
    for known, fields in _recent.copy():
        if known == text:
            return fields
    _recent.appendleft((text, fields := _split(orjson.loads(text))))
    return fields


def _split(packed: dict[str, Any]) -> _Fields:
    return {name: orjson.dumps({name: value}).decode()[1:-1] for name, value in packed.items()}


def _joined(fields: _Fields) -> str:
    """In one copy."""
    return "".join(["{", *[part for field in fields.values() for part in (",", field)][1:], "}"])
