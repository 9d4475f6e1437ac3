"""A form's fields, from its JSON Schema and the values that it starts with. `answers.py` reads what was typed."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, tzinfo
from typing import Any, Literal

from starlette.datastructures import FormData

from odf.app import InvalidAnswer
from odf.manual import texts
from odf.manual.corrections import json_or_text
from odf_console.wording import as_text

Kind = Literal[
    "text", "lines", "integer", "number", "decimal", "date", "datetime", "time", "choice", "choices", "items", "json",
    "group", "table",
]  # fmt: skip
Origin = Literal["record", "default", "factory"]
Schema = dict[str, Any]
MAX_ROWS = 200
"""A longer list is edited as JSON."""
NEW_ROW = "new"
_DEPTH = 3
_PROSE = ("comment", "note", "reason", "description", "message")
_KINDS: dict[str, Kind] = {
    "date": "date",
    "date-time": "datetime",
    "time": "time",
    "integer": "integer",
    "number": "number",
    "object": "json",
    "array": "json",
}


@dataclass(frozen=True)
class Field:
    """One input of a form.

    `choices` maps what a browser sends to the value. `shown` are the texts of the `value` that it starts with.

    `name` is its whole path, as in `lines.0.price`. A group's `parts` are its fields, and a table's its rows, which are
    groups. `item` is a blank row, or one item of a list. A time that names no zone is in `zone`.
    """

    name: str
    label: str
    kind: Kind
    required: bool = False
    hint: str = ""
    choices: dict[str, Any] = field(default_factory=dict)
    shown: list[str] = field(default_factory=list)
    nullable: bool = False
    value: Any = None
    origin: Origin = "default"
    parts: "list[Field]" = field(default_factory=list)
    item: "Field | None" = None
    zone: tzinfo | None = None
    own_name: str = ""
    alias: str = ""

    @property
    def key(self) -> str:
        return f"field.{self.name}"


def fields_of(
    schema: Schema, values: Mapping[str, Any] | None = None, *, defaults: Mapping[str, Any] | None = None,
    zone: tzinfo = UTC, form: FormData | None = None, flat: bool = False,
) -> list[Field]:  # fmt: skip
    """`values` are a record's, and `defaults` a factory's. A `form` that was sent has the rows that were added.

    With `flat`, nested models and lists are JSON.
    """
    builder = _Builder(schema, zone, form or FormData())
    starts: dict[str, tuple[Any, Origin]] = {name: (one, "factory") for name, one in (defaults or {}).items()}
    starts |= {name: (one, "record") for name, one in (values or {}).items()}
    return builder.fields(builder.resolved(schema), "", starts, 0 if flat else _DEPTH)


@dataclass(frozen=True)
class _Builder:
    root: Schema
    zone: tzinfo
    form: FormData

    def resolved(self, schema: Schema) -> Schema:
        return self.root["$defs"][schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema

    def fields(self, model: Schema, path: str, starts: Mapping[str, tuple[Any, Origin]], depth: int) -> list[Field]:
        found, required = [], model.get("required", ())
        for name, own in model.get("properties", {}).items():
            value, origin = starts.get(name, (own.get("default"), "default"))
            title = own.get("title") or name.replace("_", " ")
            plain = Field(
                path + name, title.capitalize() if title.istitle() or title.islower() else title, "text",
                name in required, own.get("description", ""), value=value, origin=origin, own_name=name,
                alias=model.get("x-aliases", {}).get(name, name),
            )  # fmt: skip
            found.append(self._typed(plain, own, depth))
        return found

    def _typed(self, one: Field, schema: Schema, depth: int) -> Field:
        options = [self.resolved(option) for option in schema.get("anyOf", [schema])]
        types = [option for option in options if option.get("type") != "null"] or options
        one, only = replace(one, nullable=len(types) < len(options)), types[0] if len(types) == 1 else {}
        value, items = one.value, only.get("items") if only.get("type") == "array" else None
        items = self.resolved(items) if isinstance(items, dict) and isinstance(value, list | None) else {}
        if choices := _choices(only) or _choices(items):
            chosen = [] if value is None else value if items else [value]
            return replace(one, kind="choices" if items else "choice", choices=choices, shown=[*map(as_text, chosen)])
        if depth and "properties" in only and isinstance(value, dict | None):
            return self._group(one, only, depth - 1)
        if depth and "properties" in items and len(value or ()) <= MAX_ROWS:
            return self._table(one, items)
        if depth and items and (listed := self._items(one, items)):
            return listed
        kind = _kind(one, types)
        if kind == "datetime":
            return self._moment(one, only.get("x-zone"))
        hint = one.hint + (f" JSON, as in {self._example(types[0])}" if kind == "json" else "")
        return replace(one, kind=kind, hint=hint, shown=[] if value in (None, "", {}, []) else [as_text(value)])

    def _group(self, one: Field, model: Schema, depth: int) -> Field:
        """Its default's values are no defaults of its fields, so they must be sent."""
        origin: Origin = "record" if one.origin == "record" else "factory"
        starts = {name: (value, origin) for name, value in (one.value or {}).items()}
        return replace(one, kind="group", parts=self.fields(model, f"{one.name}.", starts, depth))

    def _table(self, one: Field, model: Schema) -> Field:
        def row(key: str, value: Any = None) -> Field:
            plain = Field(f"{one.name}.{key}", key, "group", value=value, origin=one.origin, own_name=key)
            return self._group(plain, model, 0)

        rows = [
            row(str(place), value if isinstance(value, dict) else {}) for place, value in enumerate(one.value or ())
        ]
        added = dict.fromkeys(str(key) for key in self.form.getlist(one.key) if str(key).startswith(NEW_ROW))
        return replace(one, kind="table", parts=[*rows, *map(row, added)], item=row(NEW_ROW))

    def _items(self, one: Field, schema: Schema) -> Field | None:
        """A list of plain values has one on each line, if each of them can be written so."""
        item = self._typed(Field(one.name, "", "text"), schema, 0)
        lines = [self._typed(replace(item, value=value), schema, 0).shown for value in one.value or ()]
        is_plain = item.kind != "json" and ("type" in schema or item.kind == "decimal")
        if not is_plain or not all(line and line[0].splitlines() == [line[0].strip()] for line in lines):
            return None
        shown = ["\n".join(line[0] for line in lines)] if lines else []
        return replace(one, kind="items", item=item, shown=shown, hint=f"{one.hint} One on each line.".strip())

    def _moment(self, one: Field, rule: str | None) -> Field:
        """One that has a zone is shown and typed in the browser's. One that has none stays so, if it may."""
        value = one.value
        with suppress(ValueError):
            value = texts.read(datetime, value) if isinstance(value, str) else value
        known = value if isinstance(value, datetime) else None
        is_naive = rule == "naive" or (rule is None and known is not None and known.tzinfo is None)
        shown = [] if value in (None, "") else [as_text(value)]
        with suppress(OverflowError):
            if known:
                local = known.astimezone(self.zone) if known.tzinfo and not is_naive else known
                shown = [
                    local.replace(tzinfo=None).isoformat(
                        " ", "auto" if local.second or local.microsecond else "minutes"
                    )
                ]
        hint = one.hint if is_naive else f"{one.hint} In {self.zone}.".strip()
        return replace(one, kind="datetime", value=value, shown=shown, hint=hint, zone=None if is_naive else self.zone)

    def _example(self, schema: Any, depth: int = _DEPTH) -> str:
        schema = self.resolved(schema) if isinstance(schema, dict) else {}
        if depth and schema.get("type") == "array":
            return f"[{self._example(schema.get('items'), depth - 1)}]"
        if depth and schema.get("type") == "object":
            fields = schema.get("properties", {"name": {}}).items()
            return "{" + ", ".join(f'"{name}": {self._example(own, depth - 1)}' for name, own in fields) + "}"
        return {"integer": "1", "number": "1.5", "boolean": "true"}.get(str(schema.get("type")), '"..."')


def _choices(schema: Schema) -> dict[str, Any]:
    values = schema.get("enum") or ([schema["const"]] if "const" in schema else [])
    return {as_text(value): value for value in values or ([True, False] if schema.get("type") == "boolean" else [])}


def _kind(one: Field, types: list[Schema]) -> Kind:
    first, value = types[0], one.value
    if [option.get("type") for option in types] == ["number", "string"]:
        return "decimal"
    is_open = "type" not in first and "format" not in first
    if isinstance(value, dict | list) or "properties" in first or "oneOf" in first:
        return "json"
    if is_open and value is not None and not isinstance(value, str):
        return "json"  # so that it keeps its type
    is_prose = one.own_name.endswith(_PROSE) or first.get("maxLength", 0) > 200
    has_lines = isinstance(value, str) and ("\n" in value or "\r" in value)
    kind = _KINDS.get(first.get("format", "")) or _KINDS.get(str(first.get("type")))
    return kind or ("lines" if is_prose or has_lines else "text")


def free_answer(form: FormData) -> dict[str, Any]:
    """Names and values, for a task without a model. `true`, `12` and other JSON keep their type."""
    pairs = zip(map(typed, form.getlist("name")), map(typed, form.getlist("value")), strict=False)
    named = [(name, value) for name, value in pairs if name or value]
    if not all(name for name, _ in named) or len(dict(named)) < len(named):
        raise InvalidAnswer({"": "Give each value a name of its own"})
    return {name: json_or_text(value) for name, value in named}


def typed(item: object) -> str:
    """Browsers send each line break as CRLF."""
    return str(item).replace("\r\n", "\n").strip()
