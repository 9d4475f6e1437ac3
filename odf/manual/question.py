"""Checking a person's answer, and giving it to the record."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from pydantic import BaseModel, PydanticUserError, ValidationError

from odf.core import TaskVariable, UsageError, bulky, values
from odf.core.errors import UnstorableValue
from odf.core.failure import Mask, text_of
from odf.engine import Changes, Token
from odf.manual.filling import ANEW, Filling, FormField, slots, starting_values, with_others
from odf.manual.stored_form import form_of, schema_of
from odf.manual.texts import problem_inside, problems_of


class InvalidAnswer(UsageError):
    """A manual task's form has refused an answer, and the task stays open.

    `problems` has a message for each field that is wrong, under `""` for the answer as a whole. `places` has the same
    by the path inside a field, such as `lines.0.price`.
    """

    def __init__(self, problems: dict[str, str]) -> None:
        super().__init__("; ".join(f"field '{name}': {why}" if name else why for name, why in problems.items()))
        self.problems = self.places = problems

    @classmethod
    def at(cls, places: dict[str, str]) -> Self:
        """Make one from messages by path, such as `lines.0.price`."""
        told: dict[str, list[str]] = {}
        for place, why in places.items():
            name, *inside = place.split(".")
            told.setdefault(name, []).append(problem_inside(inside, why))
        error = cls({name: "; ".join(whys) for name, whys in told.items()})
        error.places = places
        return error


@dataclass(frozen=True)
class Situation:
    """What the person is shown of the record, and the variables that earlier answers have set."""

    held: values.Variables
    set_before: frozenset[str]
    mask: Mask


@dataclass(frozen=True)
class Reply:
    """A checked answer, packed and by variable. Of those that were `left_out`, the `kept` have the record's value."""

    whole: values.Variables
    left_out: frozenset[str] = frozenset()
    kept: frozenset[str] = frozenset()

    @property
    def stored(self) -> values.Variables:
        """What the person gave, with the defaults."""
        unsaid = self.kept | {name for name in self.left_out if self.whole.get(name) is None}
        return {name: value for name, value in self.whole.items() if name not in unsaid}

    def patch(self, token: Token) -> values.Variables:
        """What to set in the record, given what the token's step sees by now."""
        held = bulky.only(token.viewed, self.left_out) | token.locals if self.left_out else {}
        stays = {name for name in self.left_out & held.keys() if name in self.kept or held[name] is not None}
        return {name: value for name, value in self.whole.items() if name not in stays}


class Question:
    """What a node does with its manual task's answer. It is kept in `node.parts[Question]`."""

    checks_later = False
    """Whether the process may still refuse an answer, and ask again."""

    def __init__(self, form: type[BaseModel] | None = None, not_by: Sequence[str] = ()) -> None:
        self.form, self.not_by = form, not_by

    @cached_property
    def schema(self) -> str:
        """The form's JSON Schema, by field name, as it is stored with a manual task."""
        try:
            return schema_of(self.form) if self.form else "null"
        except PydanticUserError as error:
            raise UsageError(f"its form has no JSON Schema, so nobody could be shown it: {error.message}") from None

    def as_opened(self, schema: str | None) -> "Question":
        """With the form that a manual task was opened with."""
        if schema is None or schema == self.schema:
            return self
        earlier = copy(self)
        earlier.form, earlier.schema = form_of(schema), schema
        return earlier

    def starting_values(self, situation: Situation) -> dict[str, Any]:
        return starting_values(self.form, situation.held, situation.set_before) if self.form else {}

    def made_defaults(self) -> dict[str, Any]:
        """Those of a `default_factory`, which a schema lacks. One that fails here is reported with the answer."""
        made = {}
        for slot in self._slots():
            with suppress(Exception):
                if slot.field.default_factory:
                    value = slot.field.get_default(call_default_factory=True)
                    made[slot.name] = values.unpack(values.pack({"value": value}))["value"]
        return made

    def anew(self, set_before: frozenset[str]) -> list[FormField]:
        """The fields that must be answered although they have a default."""
        return [slot for slot in self._slots() if slot.variable in set_before and slot.decides()]

    def require_anew(self, reply: Reply, set_before: frozenset[str]) -> None:
        if missing := [slot.name for slot in self.anew(set_before) if slot.variable in reply.left_out]:
            raise InvalidAnswer(dict.fromkeys(missing, ANEW))

    def check(self, answer: Mapping[str, Any], situation: Situation) -> Reply:
        """The answer may name a field by name or alias. `InvalidAnswer` has all of its problems."""
        reply = self._fill_in(self.form, answer, situation) if self.form else Reply(_packed(answer))
        if TaskVariable.ANSWERED_BY in reply.whole:
            raise InvalidAnswer({TaskVariable.ANSWERED_BY: "only odf itself says who answered"})
        return reply

    def _fill_in(self, form: type[BaseModel], answer: Mapping[str, Any], situation: Situation) -> Reply:
        own, held, filling = self._slots(), situation.held, Filling(situation.mask, {})
        extra = [] if form.model_config.get("extra") == "allow" else _unknown(own, answer)
        filled = filling.fill(form, answer, held, situation.set_before)
        kept = [slot for slot in own if slot.key_in(filled) and not slot.key_in(answer)]
        checked, problems = _validate(form, filled, situation.mask)
        for place in [place for place in problems if place.partition(".")[0] in {slot.name for slot in kept}]:
            problems[place] = f"the record's value doesn't fit, so it can't be left out: {problems[place]}"
        no_such = f"the form has no such field; it has: {', '.join(form.model_fields)}"
        if problems := problems | filling.problems | dict.fromkeys(extra, no_such):
            raise InvalidAnswer.at(problems)
        left_out = frozenset(slot.variable for slot in own if not slot.key_in(answer))
        whole = with_others(form, checked, answer, held) | {slot.variable: held[slot.variable] for slot in kept}
        return Reply(_packed(whole), left_out, frozenset(slot.variable for slot in kept))

    def answered(self, changes: Changes, token: Token, reply: Reply, task: int) -> None:
        """Inside the commit."""
        changes.node(token).completed(changes, token, reply.patch(token), False)

    def aliases(self) -> list[str]:
        return [slot.variable for slot in self._slots() if not slot.field.exclude]

    def _slots(self) -> list[FormField]:
        return list(slots(self.form)) if self.form else []


class Reviewing(Question):
    """What a node does with the answer to a review of its error. It is kept in `node.parts[Reviewing]`."""


def _unknown(own: list[FormField], answer: Mapping[str, Any]) -> list[str]:
    return [str(key) for key in answer if not any(slot.key_in({key: None}) for slot in own)]


def _validate(form: type[BaseModel], filled: dict[str, Any], mask: Mask) -> tuple[values.Variables, dict[str, str]]:
    """The values, or the problems. pydantic lets a validator's own mistakes through, with no word of their field."""
    try:
        return values.of_model(form.model_validate(filled, by_alias=True, by_name=True)), {}
    except ValidationError as error:
        return {}, {place: mask(why) for place, why in problems_of(error, form).items()}
    except Exception as error:
        why = f"the form's check failed with {type(error).__name__}: {text_of(error, 300, mask)}"
        for slot in slots(form):
            if (
                (key := slot.key_in(filled))
                and _raises(form, {key: filled[key]}, error)
                and not _raises(form, {}, error)
            ):
                others = _validate(form, {name: value for name, value in filled.items() if name != key}, mask)[1]
                return {}, others | {slot.name: why}
        return {}, {"": why}


def _raises(form: type[BaseModel], given: dict[str, Any], error: Exception) -> bool:
    try:
        form.model_validate(given, by_alias=True, by_name=True)
    except Exception as raised:
        return repr(raised) == repr(error)
    return False


def _packed(answer: Mapping[str, Any]) -> values.Variables:
    try:
        values.dump(packed := values.pack(answer))
    except UnstorableValue as error:
        raise InvalidAnswer({"": f"the answer can't be stored: {error}"}) from None
    return packed
