"""Stands in for `sys.stdout` and `sys.stderr` while an engine runs steps."""

import inspect
import sys
import threading
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, TextIO

from odf.engine import Engine, running_attempt

if TYPE_CHECKING:
    from odf.output.capture import Capture, Printing

_NAMES = ("stdout", "stderr")
_LOGGERS = ("logging", "loguru._simple_sinks")
"""What these modules write has been kept already, as a log line."""
_captures: dict[Engine, "Capture"] = {}


class _Tap:
    def __init__(self, source: str, stream: TextIO) -> None:
        self._source, self.untapped = source, stream

    def write(self, text: str) -> int:
        if not isinstance(text, str):
            return self.untapped.write(text)  # its own refusal, by which libraries tell a text stream
        caller = getattr(inspect.currentframe(), "f_back", None)
        if caller and caller.f_globals.get("__name__") in _LOGGERS:
            self.untapped.write(_masked(text))
        elif line := self._line():
            line.write(text)
        else:  # a task's own thread has no attempt, unless it copied the context
            self.untapped.write(text if threading.current_thread() is threading.main_thread() else _masked(text))
        return len(text)

    def writelines(self, lines: Iterable[str]) -> None:
        for text in lines:
            self.write(text)

    def flush(self) -> None:
        if line := self._line():
            line.show()
        self.untapped.flush()

    def _line(self) -> "Printing | None":
        if (attempt := running_attempt()) and (capture := _captures.get(attempt.engine)):
            return capture.printing(attempt, self._source, self.untapped)
        return None

    def __getattr__(self, name: str) -> Any:
        return getattr(self.untapped, name)


def _masked(text: str) -> str:
    for engine in list(_captures):
        text = engine.mask(text)
    return text


def tap(capture: "Capture") -> None:
    _captures[capture.engine] = capture
    for name in _NAMES:
        if (stream := getattr(sys, name)) is not None and not isinstance(stream, _Tap):
            setattr(sys, name, _Tap(name, stream))


def untap(capture: "Capture") -> None:
    if _captures.pop(capture.engine, None) and not _captures:
        for name in _NAMES:
            setattr(sys, name, untapped(getattr(sys, name)))


def untapped(stream: TextIO) -> TextIO:
    """The real stream, for what is no step's output although it is written during one."""
    return stream.untapped if isinstance(stream, _Tap) else stream
