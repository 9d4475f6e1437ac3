"""Values typed as `key=value`, for a manual task's form or to correct a record."""

import json
from collections.abc import Iterator
from typing import Any

import click

Schema = dict[str, Any]


def typed_values(pairs: tuple[str, ...], form: Schema | None = None) -> dict[str, Any]:
    """A value is read as JSON if it is JSON, and if the form doesn't want text there."""
    values = {}
    for pair in pairs:
        name, equals, text = pair.partition("=")
        if not (name and equals) or name in values:
            raise click.UsageError(f"{name!r} is given twice" if name in values else f"{pair!r} is not KEY=VALUE")
        kinds = {choice.get("type") for choice in _choices(form, name)} if form else set()
        as_typed = "string" in kinds or (form and name not in form.get("properties", {}) and text[:1] not in "[{")
        values[name] = text if as_typed else _json_or_text(text)
    return values


def blanks(form: Schema | None) -> str:
    """The fields to fill in, as in `status=ABORTED|COMPLETED [comment=...]`."""
    if not form:
        return ""
    pairs = {name: f"{name}={'|'.join(_options(form, name)) or '...'}" for name in form.get("properties", {})}
    return " ".join(pair if name in form.get("required", ()) else f"[{pair}]" for name, pair in pairs.items())


def _options(form: Schema, name: str) -> Iterator[str]:
    for choice in _choices(form, name):
        yield from ["true", "false"] if choice.get("type") == "boolean" else map(str, choice.get("enum", ()))


def _choices(form: Schema, name: str) -> Iterator[Schema]:
    field = form.get("properties", {}).get(name, {})
    for choice in field.get("anyOf", [field]):
        yield form.get("$defs", {}).get(choice.get("$ref", "").rpartition("/")[2], choice)


def _json_or_text(text: str) -> object:
    from decimal import Decimal

    try:
        return json.loads(text, parse_float=Decimal, parse_constant=str)
    except (ValueError, ArithmeticError, RecursionError):
        return text
