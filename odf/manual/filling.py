"""How a form and a record's values meet: what each field starts with, and what one that is left out keeps.

A decision is a `bool`, a `Literal` or an enum. One that is required, or that an earlier answer set, starts empty.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import Enum
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from odf.core.failure import Mask, masked
from odf.core.typed import is_model

ROW = "_row"
"""In a row of an answer: the place of the record's row that it stands for."""
ANEW = "an earlier answer set this, so it must be answered again"
Values = Mapping[str, Any]


@dataclass(frozen=True)
class FormField:
    """A model's field. `variable` is its name in a record, and `inner` the model that it holds, or holds a list of."""

    name: str
    field: FieldInfo
    variable: str
    inner: type[BaseModel] | None
    is_list: bool
    is_decision: bool
    is_nullable: bool

    def key_in(self, given: Values) -> str | None:
        keys = (self.field.alias, self.name, self.field.validation_alias)
        return next((key for key in keys if isinstance(key, str) and key in given), None)

    def is_held(self, held: Values) -> bool:
        return (
            self.variable in held and not self.field.exclude and (self.is_nullable or held[self.variable] is not None)
        )

    def decides(self, seen: tuple[type, ...] = ()) -> bool:
        """Whether it is a decision, or holds one."""
        inner = self.inner if self.inner not in seen else None
        return self.is_decision or bool(inner and any(one.decides((*seen, inner)) for one in slots(inner)))


def slots(model: type[BaseModel]) -> Iterator[FormField]:
    for name, field in model.model_fields.items():
        kinds = _options(field.annotation)
        proper = [kind for kind in kinds if kind is not NoneType]
        is_list = len(proper) == 1 and get_origin(proper[0]) is list
        held = _options(get_args(proper[0])[0]) if is_list else proper
        inner = held[0] if len(held) == 1 and is_model(held[0]) else None
        is_decision, is_nullable = any(map(_is_decision, proper)), NoneType in kinds or Any in kinds
        yield FormField(name, field, field.serialization_alias or name, inner, is_list, is_decision, is_nullable)


def _options(kind: Any) -> list[Any]:
    if get_origin(kind) is Annotated or hasattr(kind, "__value__"):
        return _options(getattr(kind, "__value__", None) or get_args(kind)[0])
    if get_origin(kind) in (Union, UnionType):
        return [option for one in get_args(kind) for option in _options(one)]
    return [kind]


def _is_decision(kind: Any) -> bool:
    return kind is bool or get_origin(kind) is Literal or (isinstance(kind, type) and issubclass(kind, Enum))


def _rows(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _values(value: Any) -> Values:
    return value if isinstance(value, Mapping) else {}


def starting_values(model: type[BaseModel], held: Values, set_before: frozenset[str] | bool) -> dict[str, Any]:
    """The record's, by field name. A decision that starts empty has `None`."""
    found: dict[str, Any] = {}
    for slot in slots(model):
        again = set_before if isinstance(set_before, bool) else slot.variable in set_before
        value = held.get(slot.variable)
        if slot.is_decision and (again or slot.field.is_required()):
            found[slot.name] = None
        elif slot.inner and slot.is_list and isinstance(value, list):
            found[slot.name] = [starting_values(slot.inner, _values(row), again) for row in value]
        elif slot.inner and not slot.is_list and isinstance(value, Mapping):
            found[slot.name] = starting_values(slot.inner, value, again)
        elif slot.is_held(held):
            found[slot.name] = value
    return found


@dataclass
class Filling:
    """Completes one answer from a record's values, and gathers the `problems` that it meets."""

    mask: Mask
    problems: dict[str, str]

    def fill(
        self, model: type[BaseModel], given: Values, held: Values, set_before: frozenset[str] | bool, place: str = ""
    ) -> dict[str, Any]:
        filled = {key: value for key, value in given.items() if key != ROW}
        for slot in slots(model):
            again = set_before if isinstance(set_before, bool) else slot.variable in set_before
            if key := slot.key_in(given):
                filled[key] = self._value(slot, given[key], held.get(slot.variable), again, place + slot.name)
            elif again and slot.decides():
                self.problems[place + slot.name] = ANEW
            elif slot.is_held(held) and not slot.field.is_required():
                filled[slot.field.alias or slot.name] = held[slot.variable]
        return filled

    def _value(self, slot: FormField, given: Any, held: Any, again: bool, place: str) -> Any:
        if slot.inner and slot.is_list and isinstance(given, list):
            return [
                self.fill(slot.inner, row, _row_for(row, held), again, f"{place}.{number}.")
                if isinstance(row, Mapping)
                else row
                for number, row in enumerate(given)
            ]
        if slot.inner and not slot.is_list and isinstance(given, Mapping):
            return self.fill(slot.inner, given, _values(held), again, f"{place}.")
        shown = masked(held, self.mask)
        return held if given == shown != held else given  # what was shown with a secret hidden stands for the whole


def _row_for(given: Any, held: Any) -> Values:
    place = _values(given).get(ROW)
    return _values(held[place]) if type(place) is int and 0 <= place < len(_rows(held)) else {}


def with_others(model: type[BaseModel], checked: Values, given: Values, held: Values) -> dict[str, Any]:
    """The checked values, whose nested models and rows have back what the record holds there and the form lacks."""
    whole = dict(checked)
    for slot in slots(model):
        key, new, old = slot.key_in(given), checked.get(slot.variable), held.get(slot.variable)
        if not (slot.inner and key):
            continue
        if isinstance(new, dict):
            whole[slot.variable] = _laid_over(slot.inner, new, given[key], _values(old))
        elif isinstance(new, list) and len(new) == len(rows := _rows(given[key])):
            pairs = zip(new, rows, strict=True)
            whole[slot.variable] = [_laid_over(slot.inner, one, row, _row_for(row, old)) for one, row in pairs]
    return whole


def _laid_over(model: type[BaseModel], checked: Any, given: Any, held: Values) -> Any:
    return {**held, **with_others(model, checked, _values(given), held)} if isinstance(checked, dict) else checked
