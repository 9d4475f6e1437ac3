"""Values typed as `key=value`, for a manual task's form or to correct a record."""

from collections.abc import Iterator
from typing import Any

import click

Schema = dict[str, Any]


def typed_values(pairs: tuple[str, ...], form: Schema | None = None) -> dict[str, Any]:
    """A value is read as JSON if it is JSON, and if the form doesn't want text there."""
    from odf.manual.corrections import json_or_text

    values = {}
    for name, text in split_pairs(pairs).items():
        kinds = {choice.get("type") for choice in _choices(form, name)} if form else set()
        as_typed = "string" in kinds or (form and name not in form.get("properties", {}) and text[:1] not in "[{")
        values[name] = text if as_typed else json_or_text(text)
    return values


def corrections(pairs: tuple[str, ...]) -> dict[str, Any]:
    """`key=text` takes the type of the variable that it corrects; `key:=json` says its own."""
    from odf.manual.corrections import Typed, json_or_text

    given = split_pairs(pairs).items()
    return {name.removesuffix(":"): json_or_text(text) if name[-1] == ":" else Typed(text) for name, text in given}


def split_pairs(pairs: tuple[str, ...]) -> dict[str, str]:
    texts = {}
    for pair in pairs:
        name, equals, text = pair.partition("=")
        if not (name and equals) or name in texts:
            raise click.UsageError(f"{name!r} is given twice" if name in texts else f"{pair!r} is not KEY=VALUE")
        texts[name] = text
    return texts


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
