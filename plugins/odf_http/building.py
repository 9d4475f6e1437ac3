"""Builds a request from a record's values."""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict, is_dataclass
from decimal import Decimal
from typing import Any

import httpx
import orjson

from odf_http.failures import unbuilt


def build(make: Callable[..., httpx.Request], method: str, url: httpx.URL | str, **options: Any) -> httpx.Request:
    """`make` is httpx's own way, whose JSON has no `Decimal`, date or `UUID`."""
    try:
        if options.get("json") is None:
            return make(method, url, **options)
        with suppress(TypeError, ValueError):
            return make(method, url, **options)
        content = _encode(method, options.pop("json"))
        request = make(method, url, **options | {"content": content})
    except httpx.InvalidURL as error:
        raise unbuilt(method, f"the address is not valid: {error}") from None
    request.headers.setdefault("Content-Type", "application/json")
    return request


def _encode(method: str, body: object) -> bytes:
    try:
        return orjson.dumps(_exact(body), option=orjson.OPT_NON_STR_KEYS)
    except (TypeError, ValueError) as error:
        raise unbuilt(method, f"the body can't be sent as JSON: {error}") from None


def _exact(value: object) -> object:
    """With its numbers written out, since orjson would refuse a long one and send NaN as null."""
    if isinstance(value, Decimal):
        return orjson.Fragment(str(value)) if value.is_finite() else _exact(float(value))
    if isinstance(value, int | float):
        return orjson.Fragment(json.dumps(value, allow_nan=False))
    if isinstance(value, Mapping):
        return {key: _exact(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_exact(item) for item in value]
    return _exact(asdict(value)) if is_dataclass(value) and not isinstance(value, type) else value
