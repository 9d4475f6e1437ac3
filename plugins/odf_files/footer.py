"""Finds where a table ends. Rows of totals and notes below it are refused, since they would pass for records."""

import re
from collections import deque
from collections.abc import Iterator
from itertools import islice
from typing import Any

from odf_files.cells import Line, filled, is_figure
from odf_files.errors import InvalidFile

_WORDS = r"(grand |sub-?)?totals?|sum|(gesamt|zwischen)?(summe|ergebnis)|gesamt|totale|totaal|итого|合計|合计"
_TOTAL = re.compile(rf"({_WORDS})\s*:?", re.IGNORECASE)
_TOTAL_OF = re.compile(rf"(.{{1,50}} )?({_WORDS})\s*(\(.*\))?:?", re.IGNORECASE)
_LONGEST = 10
"""More lines than this in a row are no footer."""


class UsualFooter(int):
    """How many rows to leave out, as said for all files and not by someone who has seen this one."""


def without_last(lines: Iterator[Line], footer: int, name: str) -> Iterator[Line]:
    held = deque(islice(lines, footer))
    record: Line = (0, [])
    for line in lines:
        held.append(line)
        yield (record := held.popleft())
    if not isinstance(footer, UsualFooter):
        return
    for line in reversed(held):
        if _is_record(line, record):
            found = f"{name}, row {line[0]} looks like a record, but the task's `footer` would leave it out"
            below = len(held) - 1 - held.index(line)
            raise InvalidFile(f"{found}; take it with --footer {below}, or leave it out with --footer {footer}")


def refusing_footer(lines: Iterator[Line], name: str) -> Iterator[Line]:
    odd: list[Line] = []
    record: Line = (0, [])
    for line in lines:
        if len(odd) < _LONGEST and _is_odd(line, record):
            odd.append(line)
            continue
        for number, cells in odd:
            if _is_sum(cells, record[1]) and _label(cells):
                advice = "delete such rows, or take every row as a record with --footer 0"
                raise InvalidFile(f"{name}, row {number}: '{_label(cells)}' looks like a row of totals; {advice}")
            yield number, cells
        odd.clear()
        yield (record := line)
    for number, cells in odd[:1]:
        shown = _label(cells) or next(cell for cell in cells if cell != "")
        advice = f"leave it out with --footer {len(odd)}, or take it as a record with --footer 0"
        raise InvalidFile(f"{name}, row {number}: '{shown!s:.50}' looks like totals or a note; {advice}")


def _is_record(line: Line, record: Line) -> bool:
    """Whether the line is no total or note, and fills over half as many cells as the last record above it."""
    return filled(line[1]) > filled(record[1]) / 2 and not _is_odd(line, record)


def _is_odd(line: Line, record: Line) -> bool:
    """Whether the line is unlike the last record above it."""
    number, cells = line
    if _TOTAL.fullmatch(_label(cells)):
        return True
    if filled(cells) >= filled(record[1]):
        return False
    return _is_sum(cells, record[1]) or (filled(cells) == 1 and number > record[0] + 1)


def _is_sum(cells: list[Any], record: list[Any]) -> bool:
    """Fewer cells than a record, all figures: after a word for totals, or with nothing where a record starts."""
    texts = [cell for cell in cells if cell != "" and not is_figure(cell)]
    if not len(texts) < filled(cells) < filled(record):
        return False
    if texts:
        return len(texts) == 1 and bool(_TOTAL_OF.fullmatch(str(texts[0])))
    return _start(cells) > _start(record)


def _label(cells: list[Any]) -> str:
    for cell in cells:
        if type(cell) is str and cell and not cell.isdecimal() and not is_figure(cell):
            return cell
    return ""


def _start(cells: list[Any]) -> int:
    return next(place for place, cell in enumerate(cells) if cell != "")
