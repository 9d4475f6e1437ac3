"""Checking a person's answer, and giving it to the record."""

from collections.abc import Mapping
from copy import copy
from functools import cached_property
from typing import Any

import orjson
from pydantic import BaseModel, ValidationError

from odf.core import UsageError, values
from odf.engine import Changes, Token
from odf.manual.stored_form import form_of


class InvalidAnswer(UsageError):
    """`problems` has a message for each field that is wrong, under `""` for the answer as a whole."""

    def __init__(self, problems: dict[str, str]) -> None:
        super().__init__("; ".join(f"field '{name}': {why}" if name else why for name, why in problems.items()))
        self.problems = problems


class Question:
    """What a node does with its manual task's answer. It is kept in `node.parts[Question]`."""

    def __init__(self, form: type[BaseModel] | None = None) -> None:
        self.form = form

    @cached_property
    def schema(self) -> str:
        """The form's JSON Schema, by field name, as it is stored with a manual task."""
        if self.form is None:
            return "null"
        fields = self.form.model_fields.items()
        aliases = {name: field.serialization_alias for name, field in fields if field.serialization_alias}
        schema = self.form.model_json_schema(by_alias=False) | ({"x-aliases": aliases} if aliases else {})
        return orjson.dumps(schema, default=str).decode()

    def as_opened(self, schema: str | None) -> "Question":
        """With the form that a manual task was opened with."""
        if schema is None or schema == self.schema:
            return self
        earlier = copy(self)
        earlier.form, earlier.schema = form_of(schema), schema
        return earlier

    def check(self, answer: Mapping[str, Any]) -> values.Variables:
        """The answer by field alias. It may be given by name or alias."""
        if self.form is None:
            return dict(answer)
        fields = self.form.model_fields
        names = {field.alias: name for name, field in fields.items()}
        extra = [name for name in answer if name not in fields and name not in names]
        if extra and self.form.model_config.get("extra") != "allow":
            raise InvalidAnswer(dict.fromkeys(extra, f"the form has no such field; it has: {', '.join(fields)}"))
        try:
            filled = self.form.model_validate(answer, by_alias=True, by_name=True)
        except ValidationError as error:
            places = ((str(problem["loc"][0]) if problem["loc"] else "", problem["msg"]) for problem in error.errors())
            raise InvalidAnswer({names.get(place, place): why for place, why in places}) from None
        given = {fields[name].serialization_alias or name for name in filled.model_fields_set & fields.keys()}
        blank = set(self.aliases()) - given
        return {name: value for name, value in values.of_model(filled).items() if not (value is None and name in blank)}

    def answered(self, changes: Changes, token: Token, answer: values.Variables) -> None:
        """Inside the commit, with the packed answer. A field that was left blank erases no variable."""
        held = values.decode(token.variables)
        blank = {name: None for name in self.aliases() if name not in held}
        changes.node(token).completed(changes, token, blank | answer, False)

    def aliases(self) -> list[str]:
        fields = self.form.model_fields.items() if self.form else ()
        return [field.serialization_alias or name for name, field in fields if not field.exclude]
