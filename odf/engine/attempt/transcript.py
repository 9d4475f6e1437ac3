"""What one attempt logged and printed. It is made at the first line, so a silent step has none."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import orjson

from odf.core.failure import text_of
from odf.engine.seams import Write

if TYPE_CHECKING:
    from odf.engine.commit.changes import Changes
    from odf.engine.commit.rows import Token

KEPT_ATTEMPTS = 50
"""Of each step of a record, so that a loop or a step that polls for weeks stays bounded too."""
CUT = "cut"
"""The source of a line that stands for those that were left out."""
_OVERHEAD = 32
_TRIM = f"""
    DELETE FROM {{output}} WHERE id IN (SELECT id FROM (
        SELECT id, row_number() OVER (PARTITION BY record_id, step ORDER BY id DESC) AS age FROM {{output}}
        WHERE record_id {{in}}
    ) ranked WHERE age >= {KEPT_ATTEMPTS})"""


@dataclass(frozen=True, slots=True)
class Line:
    """One line that a step logged or printed, with secrets masked. `source` is a log level, `stdout` or `stderr`."""

    time: float
    source: str
    text: str


class Transcript:
    """What one attempt logged and printed: its first and last lines, about `limit` characters. It is thread-safe."""

    def __init__(self, limit: int) -> None:
        self._half = limit // 2
        self._first, self._last = list[Line](), deque[Line]()
        self._first_size = self._last_size = self._dropped = 0
        self.unfinished: dict[object, Callable[[], None]] = {}
        """Each adds a line that still lacks its end."""

    def add(self, line: Line) -> None:
        if not self._half:
            return
        line = Line(line.time, line.source, text_of(line.text, self._half))
        size = len(line.text) + _OVERHEAD
        if not self._first or (not self._last and self._first_size + size <= self._half):
            self._first.append(line)
            self._first_size += size
            return
        self._last.append(line)
        self._last_size += size
        while self._last_size > self._half and len(self._last) > 1:
            self._last_size -= len(self._last.popleft().text) + _OVERHEAD
            self._dropped += 1

    def close(self, attempt: int) -> Write | None:
        while self.unfinished:
            self.unfinished.popitem()[1]()
        last = list(self._last)
        cut = [Line(last[0].time, CUT, f"{self._dropped:,} lines are left out")] if self._dropped else []
        lines = [(line.time, line.source, line.text) for line in (*self._first, *cut, *last)]
        return _Output(attempt, orjson.dumps(lines).decode()) if lines else None


@dataclass(slots=True)
class _Output(Write):
    attempt: int
    lines: str

    def apply(self, changes: "Changes", token: "Token") -> None:
        if _Output not in changes.notes:
            changes.later.append(partial(_trim, changes))
        changes.notes.setdefault(_Output, []).append(token.record_id)
        place = {"record_id": token.record_id, "step": token.node, "attempt": self.attempt}
        changes.add("output", id=changes.number(), **place, time=changes.now, lines=self.lines)


def _trim(changes: "Changes") -> None:
    """One statement for the whole commit."""
    changes.link.run(_TRIM, changes.notes.pop(_Output))
