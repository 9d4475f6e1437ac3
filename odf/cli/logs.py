"""The log on standard error: tidy lines for people, or a JSON object a line."""

import json
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import click
from loguru import logger

from odf.app.settings import LogSettings
from odf.cli.text import plain

_COLOURS = {"DEBUG": "bright_black", "SUCCESS": "green", "WARNING": "yellow", "ERROR": "red", "CRITICAL": "red"}


class Log:
    def __init__(self) -> None:
        self.sink = 0  # loguru's own, which would print local variables

    def follow(self, settings: LogSettings) -> None:
        self.close()
        render = _json_line if settings.log_format == "json" else _text_line
        self.sink = logger.add(
            lambda message: click.echo(render(message.record), file=sys.stderr),
            level=settings.log_level,
            format=lambda record: "",
            diagnose=False,
        )

    def close(self) -> None:
        with suppress(ValueError):  # a use case may have removed it
            logger.remove(self.sink)


@contextmanager
def to_stderr() -> Iterator[Log]:
    log = Log()
    log.follow(LogSettings())
    try:
        yield log
    finally:
        log.close()


def _message(record: Any) -> str:
    trace = "".join(traceback.format_exception(*record["exception"])) if record["exception"] else ""
    return f"{record['message']}\n{trace}".rstrip()


def _text_line(record: Any) -> str:
    extra, level = record["extra"], record["level"].name
    place = "/".join(str(extra[key]) for key in ("process", "step") if extra.get(key))
    place = f"{place} {str(extra.get('transaction') or '')[:8]}".strip()
    message = plain(_message(record)).replace("\n", "\n    ")  # indented, so that no text passes for a line of its own
    parts = [f"{record['time']:%Y-%m-%d %H:%M:%S}", click.style(f"{level:<7}", fg=_COLOURS.get(level))]
    return " ".join([*parts, *([click.style(f"[{plain(place)}]", dim=True)] if place else []), message])


def _json_line(record: Any) -> str:
    line = {"time": record["time"].isoformat(), "level": record["level"].name, "message": _message(record)}
    return json.dumps(line | {key: value for key, value in record["extra"].items() if key not in line}, default=str)


__all__ = ["LogSettings", "to_stderr"]
