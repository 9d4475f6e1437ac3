"""A form as the JSON Schema that is stored with a task, and back again once the code no longer has it.

One that is made from its schema checks types and bounds. Its validators are gone.
"""

from datetime import date, datetime
from decimal import Decimal
from functools import lru_cache, reduce
from operator import or_
from typing import Annotated, Any, Literal
from uuid import UUID

import orjson
from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, NaiveDatetime, create_model
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import core_schema

Schema = dict[str, Any]
_TYPES = {"boolean": bool, "integer": int, "number": float, "string": str, "null": type(None), "object": dict}
_FORMATS = {"date": date, "date-time": datetime, "uuid": UUID}
_BOUNDS = {
    "minimum": "ge", "maximum": "le", "exclusiveMinimum": "gt", "exclusiveMaximum": "lt", "pattern": "pattern",
    "minLength": "min_length", "maxLength": "max_length", "minItems": "min_length", "maxItems": "max_length",
}  # fmt: skip
_ZONES = {"naive": NaiveDatetime, "aware": AwareDatetime}
_DEPTH = 8


class _Writer(GenerateJsonSchema):
    """Adds what JSON Schema has no word for: whether a time must have a zone, and a field's alias."""

    def datetime_schema(self, schema: core_schema.DatetimeSchema) -> Schema:
        zone = schema.get("tz_constraint")
        return super().datetime_schema(schema) | ({"x-zone": zone} if zone in _ZONES else {})

    def model_schema(self, schema: core_schema.ModelSchema) -> Schema:
        fields = schema["cls"].model_fields.items()
        aliases = {name: field.serialization_alias for name, field in fields if field.serialization_alias}
        return super().model_schema(schema) | ({"x-aliases": aliases} if aliases else {})


def schema_of(form: type[BaseModel]) -> str:
    """By field name."""
    return orjson.dumps(form.model_json_schema(by_alias=False, schema_generator=_Writer), default=str).decode()


@lru_cache(maxsize=64)
def form_of(text: str) -> type[BaseModel] | None:
    schema = orjson.loads(text)
    shared = (schema or {}).get("$defs", {})
    return _model(shared.get(schema.get("$ref", "").rpartition("/")[2], schema), shared, 0) if schema else None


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
    if "x-zone" in field:
        return _ZONES[field["x-zone"]]
    if "properties" in field:
        return _model(field, shared, depth + 1)
    if field.get("type") == "array":
        return _bounded(list[_type(field.get("items", {}), shared, depth + 1)], field)  # type: ignore[misc]
    return _bounded(_FORMATS.get(field.get("format", "")) or _TYPES.get(field.get("type", ""), Any), field)


def _bounded(kind: Any, field: Schema) -> Any:
    bounds = {ours: field[theirs] for theirs, ours in _BOUNDS.items() if theirs in field}
    return Annotated[kind, Field(**bounds)] if bounds else kind
