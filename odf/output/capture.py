"""Finds the attempt that a line belongs to by its context, so steps may share a thread or an event loop."""

import logging
import threading
import traceback
from contextlib import suppress
from typing import Any, TextIO

from loguru import logger

from odf.engine import Attempt, Engine, Line, Transcript, running_attempt
from odf.output import streams

_LONGEST_WAIT = 65_536
"""Characters without a line's end, after which they count as a line."""
_switching, _making = threading.Lock(), threading.Lock()


class Capture:
    """One engine's hold on loguru and the standard streams. Outside its steps it changes nothing."""

    def __init__(self, engine: Engine, level: str, limit: int) -> None:
        self.engine, self._level, self._limit = engine, logger.level(level).no, limit
        self._sink: int | None = None

    def start(self) -> None:
        """Call it before each turn of work, since a program may have replaced the streams meanwhile."""
        with _switching:
            streams.tap(self)
            if self._sink is None and self._limit:
                self._sink = logger.add(
                    self._logged,
                    level=self._level,
                    format=lambda _: "",
                    filter=self._is_own,
                    diagnose=False,
                    backtrace=False,
                )

    def stop(self) -> None:
        with _switching:
            streams.untap(self)
            sink, self._sink = self._sink, None
            if sink is not None:
                with suppress(ValueError):  # a use case may have removed it
                    logger.remove(sink)

    def transcript(self, attempt: Attempt) -> Transcript:
        if attempt.transcript is None:
            with _making:
                attempt.transcript = attempt.transcript or Transcript(self._limit)
        return attempt.transcript

    def keep(self, attempt: Attempt, source: str, text: str) -> None:
        self.transcript(attempt).add(Line(self.engine.clock.time(), source, self.engine.mask(text).rstrip()))

    def printing(self, attempt: Attempt, source: str, stream: TextIO) -> "Printing":
        """The line that this thread is writing to the stream."""
        unfinished, key = self.transcript(attempt).unfinished, (source, threading.get_ident())
        line: Any = unfinished.get(key) or unfinished.setdefault(key, Printing(self, attempt, source, stream))
        return line  # type: ignore[no-any-return]

    def keep_record(self, record: logging.LogRecord) -> None:
        """For a record factory to call, since a handler on the root logger would change how `logging` sets up."""
        if self._sink is not None and (attempt := self._own_attempt()) and (record.levelno or 0) >= self._level:
            with suppress(Exception):  # arguments that don't fit the message are for `logging` to report
                trace = traceback.format_exception(*record.exc_info) if record.exc_info else [record.exc_text or ""]
                self.keep(attempt, record.levelname, f"{record.getMessage()}\n{''.join(trace)}")

    def _own_attempt(self) -> Attempt | None:
        attempt = running_attempt()
        return attempt if attempt and attempt.engine is self.engine else None

    def _is_own(self, record: Any) -> bool:
        """What the framework logs of a failure is in the history already."""
        return self._own_attempt() is not None and not (record["name"] or "").startswith("odf.")

    def _logged(self, message: Any) -> None:
        record = message.record
        trace = "".join(traceback.format_exception(*record["exception"])) if record["exception"] else ""
        if attempt := self._own_attempt():
            self.keep(attempt, record["level"].name, f"{record['message']}\n{trace}")


class Printing:
    """Holds text back until its line ends, since a secret may be written in pieces. Calling it ends the line."""

    def __init__(self, capture: Capture, attempt: Attempt, source: str, stream: TextIO) -> None:
        self._capture, self._attempt, self._source, self._stream = capture, attempt, source, stream
        self._text, self._shown = "", 0

    def write(self, text: str) -> None:
        self._text += text
        if text.endswith("\n") or len(self._text) > _LONGEST_WAIT:
            self._end()

    def show(self) -> None:
        """A flush, as after a prompt."""
        unshown, self._shown = self._text[self._shown :], len(self._text)
        self._stream.write(self._capture.engine.mask(unshown))

    def _end(self) -> None:
        try:
            self._capture.keep(self._attempt, self._source, self._text)
            self.show()
        finally:
            self._text, self._shown = "", 0

    def __call__(self) -> None:
        if self._text:
            with suppress(OSError, ValueError):  # a closed terminal must not cost a finished step its result
                self._end()
