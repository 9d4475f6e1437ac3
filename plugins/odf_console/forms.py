"""A manual task's form: fields from its JSON Schema, and an answer from what was typed."""

from dataclasses import dataclass, field
from datetime import datetime, tzinfo
from typing import Any, Literal

from starlette.datastructures import FormData

from odf.app import InvalidAnswer
from odf.manual.corrections import exact_json, json_or_text
from odf_console.wording import as_text

Kind = Literal["text", "lines", "integer", "number", "decimal", "date", "datetime", "choice", "choices", "json"]
Schema = dict[str, Any]
_PROSE = ("comment", "note", "reason", "description", "message")
_PROBLEMS = {
    "json": "This is not valid JSON",
    "integer": "Give a whole number, without separators",
    "datetime": "This is not a date and time",
}
_KINDS: dict[str, Kind] = {
    "date": "date",
    "date-time": "datetime",
    "integer": "integer",
    "number": "number",
    "object": "json",
    "array": "json",
}


@dataclass(frozen=True)
class Field:
    """`choices` maps what a browser sends to the value. `shown` are the texts that the field starts with."""

    name: str
    label: str
    kind: Kind
    required: bool = False
    hint: str = ""
    choices: dict[str, Any] = field(default_factory=dict)
    shown: list[str] = field(default_factory=list)
    nullable: bool = False

    @property
    def key(self) -> str:
        return f"field.{self.name}"


def fields_of(schema: Schema) -> list[Field]:
    root = _resolved(schema, schema)
    required = root.get("required", ())
    return [_field(name, own, schema, name in required) for name, own in root.get("properties", {}).items()]


def answer_of(fields: list[Field], form: FormData, zone: tzinfo) -> dict[str, Any]:
    """The model checks the values. A field left blank is left out, unless that would bring back a default."""
    answer, problems = dict[str, Any](), {}
    for one in fields:
        texts = [text for item in form.getlist(one.key) if (text := typed(item))]
        try:
            if texts or one.kind == "choices":
                answer[one.name] = _value(one, texts, zone)
            elif one.nullable and (one.shown or one.required):
                answer[one.name] = None
            elif one.shown and one.key in form:
                answer[one.name] = ""
        except ValueError:
            problems[one.name] = _PROBLEMS[one.kind]
    if problems:
        raise InvalidAnswer(problems)
    return answer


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


def _value(one: Field, texts: list[str], zone: tzinfo) -> Any:
    match one.kind:
        case "choices":
            return [one.choices.get(text, text) for text in texts]
        case "choice":
            return one.choices.get(texts[0], texts[0])
        case "json":
            return exact_json(texts[0])
        case "integer" if "." in texts[0]:  # the model would take 1.000 for one
            raise ValueError
        case "integer" | "number":
            return json_or_text(texts[0])
        case "datetime":
            time = datetime.fromisoformat(texts[0])
            return time.replace(tzinfo=time.tzinfo or zone)
    return texts[0]


def _field(name: str, own: Schema, root: Schema, required: bool) -> Field:
    options = [_resolved(one, root) for one in own.get("anyOf", [own])]
    types = [one for one in options if one.get("type") != "null"] or options
    is_list = types[0].get("type") == "array"
    choices = _choices(_resolved(types[0].get("items", {}), root) if is_list else types[0]) if len(types) == 1 else {}
    kind = ("choices" if is_list else "choice") if choices else _kind(name, types)
    default, nullable = own.get("default"), len(types) < len(options)
    defaults = [] if default in (None, "", {}, []) else default if kind == "choices" else [default]
    title = own.get("title") or name.replace("_", " ")
    hint = own.get("description", "") + (f" JSON, as in {_example(types[0], root)}" if kind == "json" else "")
    return Field(
        name, title.capitalize() if title.istitle() or title.islower() else title, kind, required,
        hint, choices, [as_text(one) for one in defaults], nullable,
    )  # fmt: skip


def _example(schema: Schema, root: Schema, depth: int = 3) -> str:
    schema = _resolved(schema, root)
    if depth and schema.get("type") == "array":
        return f"[{_example(schema.get('items', {}), root, depth - 1)}]"
    if depth and schema.get("type") == "object":
        fields = schema.get("properties", {"name": {}}).items()
        return "{" + ", ".join(f'"{name}": {_example(own, root, depth - 1)}' for name, own in fields) + "}"
    return {"integer": "1", "number": "1.5", "boolean": "true"}.get(str(schema.get("type")), '"..."')


def _choices(schema: Schema) -> dict[str, Any]:
    values = schema.get("enum") or ([schema["const"]] if "const" in schema else [])
    return {as_text(value): value for value in values or ([True, False] if schema.get("type") == "boolean" else [])}


def _kind(name: str, types: list[Schema]) -> Kind:
    first = types[0]
    if [one.get("type") for one in types] == ["number", "string"]:
        return "decimal"
    prose = name.endswith(_PROSE) or first.get("maxLength", 0) > 200
    return _KINDS.get(first.get("format", "")) or _KINDS.get(first.get("type", "")) or ("lines" if prose else "text")


def _resolved(schema: Schema, root: Schema) -> Schema:
    return root["$defs"][schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema
