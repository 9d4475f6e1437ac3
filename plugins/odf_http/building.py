"""Builds a request from a record's values."""

from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any

import httpx
import orjson

from odf_http.errors import HttpError


def build(make: Callable[..., httpx.Request], method: str, url: httpx.URL | str, **options: Any) -> httpx.Request:
    """`make` is httpx's own way, whose JSON has no `Decimal`, date or `UUID`."""
    try:
        return make(method, url, **options)
    except httpx.InvalidURL as error:
        raise HttpError("HTTP_INVALID_REQUEST", method, f"the address is not valid: {error}", retryable=False) from None
    except TypeError:
        if options.get("json") is None:
            raise
    content = orjson.dumps(options.pop("json"), default=_as_json, option=orjson.OPT_NON_STR_KEYS)
    request = make(method, url, **options | {"content": content})
    request.headers.setdefault("Content-Type", "application/json")
    return request


def _as_json(value: object) -> object:
    if isinstance(value, Decimal) and value.is_finite():
        return orjson.Fragment(str(value))
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError
