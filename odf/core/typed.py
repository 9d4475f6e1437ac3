"""A record's variables as a pydantic model."""

from collections.abc import Mapping
from typing import Annotated, Any, TypeVar, get_args, get_origin

from pydantic import BaseModel, ValidationError

from odf.core.errors import BusinessError

M = TypeVar("M", bound=BaseModel)
_MARK = "the record's variables"

Input = Annotated[M, _MARK]
"""Ask for `Input[Invoice]` to get the record's variables as an `Invoice`."""


def marked_in(annotation: Any) -> Any:
    """The model in an annotation `Input[Model]`, or `None` for any other annotation."""
    return get_args(annotation)[0] if get_origin(annotation) is Annotated and _MARK in get_args(annotation) else None


def is_model(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, BaseModel)


def read_model(model: type[M], variables: Mapping[str, Any]) -> M:
    """The variables as this model. A record holds what other steps added too, so `extra=forbid` is set aside."""
    if model.model_config.get("extra") == "forbid":
        known = {one for name, field in model.model_fields.items() for one in (name, field.alias)}
        variables = {name: value for name, value in variables.items() if name in known}
    try:
        return model.model_validate(dict(variables), strict=False, by_alias=True, by_name=True)
    except ValidationError as error:
        raise BusinessError("INVALID_DATA", f"{model.__name__}: {describe_invalid(error, 'field')}") from None


def describe_invalid(error: ValidationError, noun: str) -> str:
    places = ((".".join(map(str, problem["loc"])), problem["msg"]) for problem in error.errors())
    return "; ".join(f"{noun} '{place}': {message}" if place else message for place, message in places)
