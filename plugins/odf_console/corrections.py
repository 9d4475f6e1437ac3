"""Corrected data for a retry: a field for each variable, typed by the input model or by each record's own value."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, tzinfo
from typing import Any

from starlette.datastructures import FormData

from odf.app import InvalidAnswer, Odf
from odf.core import ErrorEntity
from odf.manual.corrections import Misfit, Typed, VariableType, corrected, declared_for, json_or_text
from odf_console.forms import Field
from odf_console.wording import as_text

MAX_FIELDS = 100
_MASK = "***"
MORE = Field("set", "Other fields", "json", hint='A JSON object, such as {"quantity": 2}.')


@dataclass(frozen=True)
class Corrections:
    """For one record the fields are `filled`. For many they start blank, with one record's values as examples."""

    variables: Mapping[str, Any]
    declared: Mapping[str, Any]
    filled: bool

    @classmethod
    def of(cls, odf: Odf, error: ErrorEntity, filled: bool = True) -> "Corrections":
        record = odf.record(error.record)
        is_child = bool(record.parent) and record.id == record.transaction
        return cls(error.input, declared_for(odf.input_model(error.process), error.input, is_child), filled)

    @property
    def fields(self) -> list[Field]:
        names = [name for name in {**self.variables, **self.declared} if name and not name.startswith("_")]
        return [*map(self._field, names[:MAX_FIELDS]), MORE]

    def read(self, form: FormData, zone: tzinfo) -> dict[str, Any]:
        """Only what the operator changed: as values for one record, and for many as texts that each will type."""
        given, problems = dict[str, Any](), dict[str, str]()
        for one in self.fields[:-1]:
            before = _as_sent("".join(one.shown))
            text = _as_sent(str(form.get(one.key, before)))
            if text != before and _MASK in text and _MASK in before:
                problems[one.name] = f"{_MASK} stands for a secret here; give the whole value, or leave the field alone"
            elif text != before and (self.filled or text.strip()):
                given[one.label] = _typed(text, zone)
        if not isinstance(more := json_or_text(str(form.get(MORE.key, "")).strip() or "{}"), dict):
            problems[MORE.name], more = 'give a JSON object, such as {"quantity": 2}', {}
        given |= {name: _typed(_text(more[name]), zone) if name in self.declared else more[name] for name in more}
        values = dict(given)
        for name in [name for name in given if isinstance(given[name], Typed)]:
            try:
                values |= corrected(self.variables, {name: given[name]}, self.declared)
            except Misfit as misfit:
                problems[MORE.name if name in more else f"set.{name}"] = str(misfit) if name in more else misfit.hint
        if problems:
            raise InvalidAnswer(problems)
        return values if self.filled else given

    def _field(self, name: str) -> Field:
        value = self.variables.get(name)
        kind, text = VariableType.of(self.declared.get(name), value), _text(value)
        if not self.filled:
            hint = kind.noun if kind.declared else "Each record's own type"
            hint += f", such as {text[:60]}" if text and not kind.choices else ""
        elif isinstance(value, datetime) and value.tzinfo:
            hint, text = f"{kind.noun} in {value.tzinfo}", str(value.replace(tzinfo=None))
        else:
            hint = kind.noun if kind.plain else "Empty. A number, true or false keeps its type; put quotes around text"
        has_lines = "\n" in text or "\r" in text
        return Field(
            f"set.{name}", name, "json" if kind.plain in (dict, list) else "lines" if has_lines else "text",
            hint=hint[:1].upper() + hint[1:], shown=[text] if self.filled else [],
        )  # fmt: skip


def _text(value: Any) -> str:
    return "" if value is None else as_text(value)


def _as_sent(text: str) -> str:
    """A browser sends each line break as CRLF, and has no NUL."""
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\0", "\ufffd")


def _typed(text: str, zone: tzinfo) -> Typed:
    typed = Typed(text)
    typed.zone = zone
    return typed
