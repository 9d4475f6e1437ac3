"""An answer from what was typed into a form's fields, and its problems back at those fields."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

from starlette.datastructures import FormData

from odf.manual import texts
from odf.manual.corrections import exact_json
from odf.manual.filling import ROW
from odf_console.forms import NEW_ROW, Field, typed

_TYPES: dict[str, type] = {
    "integer": int, "number": float, "decimal": Decimal, "date": date, "datetime": datetime, "time": time,
}  # fmt: skip
_MASK = "***"
_LEFT_OUT: Any = object()


@dataclass
class SentForm:
    """One sent form. A field that was not touched is left out if it may be, and else has the value that it showed.

    `problems` are by field name. A field that has one is left out of the answer.
    """

    form: FormData
    problems: dict[str, str] = field(default_factory=dict)

    def answer(self, fields: list[Field]) -> dict[str, Any]:
        given = {one.own_name: self._read(one) for one in fields}
        return {name: value for name, value in given.items() if value is not _LEFT_OUT}

    def place(self, fields: list[Field], found: Mapping[str, str]) -> None:
        """Add the problems that the form's model found, each at the nearest field, unless that has one already."""
        own = set(self.problems)
        for path, why in found.items():
            one, rest = self._follow(fields, path.split("."))
            name = one.name if one else path
            if name in own:
                continue
            rest = [step for step in rest if step.isdecimal() or (one and one.kind in ("json", "group", "table"))]
            told = texts.problem_inside(rest if one else [], why)
            self.problems[name] = f"{self.problems[name]}; {told}" if name in self.problems else told

    def _follow(self, fields: list[Field], steps: list[str]) -> tuple[Field | None, list[str]]:
        one = next((one for one in fields if steps and steps[0] in (one.own_name, one.alias)), None)
        if not one:
            return None, steps
        parts, rest = one.parts, steps[1:]
        if one.kind == "table":
            rows = self._rows(one)
            if not (rest and rest[0].isdecimal() and int(rest[0]) < len(rows)):
                return one, rest
            parts, rest = rows[int(rest[0])].parts, rest[1:]
        inner, beyond = self._follow(parts, rest)
        return (inner, beyond) if inner else (one, steps[1:])

    def _sent(self, one: Field) -> list[str]:
        """A box that is not ticked sends nothing. Any other field that is missing was not touched."""
        if one.key not in self.form and one.kind != "choices":
            return [*map(_as_sent, one.shown)]
        return [text for item in self.form.getlist(one.key) if (text := _as_sent(str(item)))]

    def _is_touched(self, one: Field) -> bool:
        if one.kind == "table":
            rows = self._rows(one)
            return len(rows) != len(one.value or ()) or any(map(self._is_touched, rows))
        if one.kind == "group":
            return any(map(self._is_touched, one.parts))
        return sorted(self._sent(one)) != sorted(map(_as_sent, one.shown))

    def _is_removed(self, row: Field) -> bool:
        return f"remove.{row.name}" in self.form

    def _rows(self, table: Field) -> list[Field]:
        """Without those that were removed, or added and left blank."""
        return [row for row in table.parts if not self._is_removed(row) and (self._is_touched(row) or not _is_new(row))]

    def _is_blank(self, one: Field) -> bool:
        if one.kind in ("group", "table"):
            return all(map(self._is_blank, one.parts if one.kind == "group" else self._rows(one)))
        return not any(map(typed, self._sent(one)))

    def _read(self, one: Field) -> Any:
        is_touched = self._is_touched(one)
        if not is_touched and not one.required and (one.origin != "factory" or one.value is None):
            return _LEFT_OUT
        if one.kind == "table":
            return [self._row(row) for row in self._rows(one)]
        if one.kind == "group":
            return None if one.nullable and self._is_blank(one) else self.answer(one.parts)
        if not is_touched and one.shown and not (isinstance(one.value, str) and one.kind in _TYPES):
            return one.value
        try:
            return self._value(one, [text for text in map(typed, self._sent(one)) if text])
        except ValueError as error:
            self.problems[one.name] = str(error)
            return _LEFT_OUT

    def _row(self, row: Field) -> dict[str, Any]:
        is_records = row.origin == "record" and not _is_new(row)
        return ({ROW: int(row.own_name)} if is_records else {}) | self.answer(row.parts)

    def _value(self, one: Field, given: list[str]) -> Any:
        if one.kind == "choices":
            return [one.choices.get(text, text) for text in given]
        if not given:
            return _emptied(one)
        if _MASK in given[0] and _MASK in "".join(one.shown):
            raise ValueError(f"{_MASK} stands for a secret here; give the whole value, or leave the field alone")
        if one.kind == "items" and one.item:
            lines = [line.strip() for line in given[0].splitlines() if line.strip()]
            return [_item(one.item, place, line) for place, line in enumerate(lines, 1)]
        return _of_text(one, given[0])


def _is_new(row: Field) -> bool:
    return row.own_name.startswith(NEW_ROW)


def _as_sent(text: str) -> str:
    """What a browser makes of a text that it was given."""
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\0", "\ufffd")


def _emptied(one: Field) -> Any:
    """A field that showed a value doesn't get it back. A decision that started empty is never made by leaving it so."""
    if one.kind == "choice" and not one.shown:
        return _LEFT_OUT
    if one.nullable:
        return None
    if one.kind == "items":
        return []
    if not one.shown or one.required:
        return _LEFT_OUT
    if one.kind in ("text", "lines"):
        return ""
    raise ValueError(f"this can't be empty; {texts.HINTS[_TYPES[one.kind]] if one.kind in _TYPES else 'give a value'}")


def _item(item: Field, place: int, text: str) -> Any:
    try:
        return _of_text(item, text)
    except ValueError as error:
        raise ValueError(f"item {place}: {error}") from None


def _of_text(one: Field, text: str) -> Any:
    if one.kind == "json":
        try:
            return exact_json(text)
        except ValueError as error:
            raise ValueError(f"this is not valid JSON: {error}") from None
    if one.kind not in _TYPES:
        return one.choices.get(text, text)
    value = texts.read(_TYPES[one.kind], text, one.zone)
    try:
        keeps_zone = one.zone and isinstance(one.value, datetime) and one.value.tzinfo
        return value.astimezone(one.value.tzinfo) if keeps_zone else value
    except OverflowError:
        raise ValueError(texts.HINTS[datetime]) from None
