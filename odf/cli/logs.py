"""The log on standard error: tidy lines for people, or a JSON object a line."""

import json
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Self

import click
from loguru import logger

from odf.cli.text import brief, plain, styled
from odf.output import untapped

_COLOURS = {"DEBUG": "bright_black", "SUCCESS": "green", "WARNING": "yellow", "ERROR": "red", "CRITICAL": "red"}


class Log:
    """Holds lines back until `start`, since the settings that say how to write them are still being read."""

    def __init__(self, mask: Callable[[str], str]) -> None:
        self._mask = mask
        self._held: list[Any] = []

    def __enter__(self) -> Self:
        _remove(0)  # loguru's own sink, which prints local variables
        self._sink = _add(self._held.append, "TRACE")
        return self

    def __exit__(self, *exception: object) -> None:
        if self._held:
            self.start()
        _remove(self._sink)

    def start(self, level: str = "INFO", form: str = "text") -> None:
        def write(record: Any) -> None:
            click.echo(self._json(record) if form == "json" else self._text(record), file=untapped(sys.stderr))

        _remove(self._sink)
        self._sink = _add(write, level)
        while self._held:
            if (record := self._held.pop(0))["level"].no >= logger.level(level).no:
                write(record)

    def _message(self, record: Any) -> str:
        trace = "".join(traceback.format_exception(*record["exception"])) if record["exception"] else ""
        return self._mask(f"{record['message']}\n{trace}".rstrip())

    def _text(self, record: Any) -> str:
        extra, level = record["extra"], record["level"].name
        step = "/".join(str(extra[key]) for key in ("process", "step") if extra.get(key))
        which = brief(extra.get("reference") or str(extra.get("transaction") or "")[:8], 30)
        place = f"{step} {which}".strip()
        message = plain(self._message(record)).replace("\n", "\n    ")  # so that no text passes for a line of its own
        start = f"{record['time']:%Y-%m-%d %H:%M:%S} {styled(level.ljust(7), _COLOURS.get(level))}"
        return f"{start} {styled(f'[{place}]', 'bright_black')} {message}" if place else f"{start} {message}"

    def _json(self, record: Any) -> str:
        line = {"time": record["time"].isoformat(), "level": record["level"].name, "message": self._message(record)}
        return json.dumps(line | {key: self._field(value) for key, value in record["extra"].items() if key not in line})

    def _field(self, value: object) -> object:
        return value if value is None or isinstance(value, int) else self._mask(str(value))


def _add(write: Callable[[Any], None], level: str) -> int:
    return logger.add(lambda message: write(message.record), level=level, format=lambda record: "", diagnose=False)


def _remove(sink: int) -> None:
    with suppress(ValueError):  # a use case may have removed it
        logger.remove(sink)
