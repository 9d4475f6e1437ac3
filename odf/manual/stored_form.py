"""A form that the code no longer has, from its JSON Schema. It checks types and bounds; its validators are gone."""

from datetime import date, datetime
from decimal import Decimal
from functools import lru_cache, reduce
from operator import or_
from typing import Annotated, Any, Literal
from uuid import UUID

import orjson
from pydantic import BaseModel, ConfigDict, Field, create_model

Schema = dict[str, Any]
_TYPES = {"boolean": bool, "integer": int, "number": float, "string": str, "null": type(None), "object": dict}
_FORMATS = {"date": date, "date-time": datetime, "uuid": UUID}
_BOUNDS = {
    "minimum": "ge", "maximum": "le", "exclusiveMinimum": "gt", "exclusiveMaximum": "lt", "pattern": "pattern",
    "minLength": "min_length", "maxLength": "max_length", "minItems": "min_length", "maxItems": "max_length",
}  # fmt: skip
_DEPTH = 8


@lru_cache(maxsize=64)
def form_of(text: str) -> type[BaseModel] | None:
    schema = orjson.loads(text)
    return _model(schema, schema.get("$defs", {}), 0) if schema else None


def _model(schema: Schema, shared: Schema, depth: int) -> type[BaseModel]:
    fields: dict[str, Any] = {}
    for name, field in schema.get("properties", {}).items():
        default = ... if name in schema.get("required", ()) else field.get("default")
        alias = schema.get("x-aliases", {}).get(name)
        fields[name] = (_type(field, shared, depth), Field(default, alias=alias, validate_default=default is not None))
    config = ConfigDict(extra="allow" if schema.get("additionalProperties") else "ignore", protected_namespaces=())
    return create_model(schema.get("title", "Form"), __config__=config, **fields)


def _type(field: Schema, shared: Schema, depth: int) -> Any:
    field = shared.get(field.get("$ref", "").rpartition("/")[2], field)
    if choices := field.get("anyOf"):
        kinds = [one.get("type") for one in choices]
        if kinds[:2] == ["number", "string"]:  # as pydantic writes a Decimal
            return reduce(or_, (_type(one, shared, depth) for one in choices[2:]), _bounded(Decimal, choices[0]))
        return reduce(or_, (_type(one, shared, depth) for one in choices))
    if "enum" in field or "const" in field:
        return Literal[tuple(field.get("enum") or [field["const"]])]
    if depth > _DEPTH:
        return Any
    if "properties" in field:
        return _model(field, shared, depth + 1)
    if field.get("type") == "array":
        return _bounded(list[_type(field.get("items", {}), shared, depth + 1)], field)  # type: ignore[misc]
    return _bounded(_FORMATS.get(field.get("format", "")) or _TYPES.get(field.get("type", ""), Any), field)


def _bounded(kind: Any, field: Schema) -> Any:
    bounds = {ours: field[theirs] for theirs, ours in _BOUNDS.items() if theirs in field}
    return Annotated[kind, Field(**bounds)] if bounds else kind
