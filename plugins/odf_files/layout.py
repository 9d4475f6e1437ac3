"""Finds the header among a sheet's lines. What is in doubt is refused."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain, dropwhile, islice
from statistics import median_high
from typing import Any

from odf_files.cells import MAX_COLUMNS, SAMPLE, Line, filled, is_figure, letter
from odf_files.errors import InvalidFile

_NEAR_TOP = 12
"""How many lines are looked at for a likelier header than the first."""
SAY_HEADER = "give the number of the row with the column names with --header"


def split_header(lines: Iterator[Line], name: str, header: int | None) -> tuple[list[str], Iterator[Line]]:
    """The column names, `""` where there is none, and the lines below them."""
    sample = list(islice(dropwhile(lambda line: line[0] < (header or 0), lines), SAMPLE))
    if header and not (sample and sample[0][0] == header):
        raise InvalidFile(f"{name}: row {header} is empty; {SAY_HEADER}")
    if not sample:
        raise InvalidFile(f"{name} is empty")
    if not header:
        sample = sample[_title_rows(sample) :]
        _refuse_doubtful(sample, name)
    names = sample[0][1]
    below: Iterator[Line] = chain(sample[1:], lines)
    if filled(names) > 1:  # files that were joined, or printed in pages, repeat their header
        below = (line for line in below if line[1] != names)
    return _names(sample[0], name), below


def _title_rows(sample: list[Line]) -> int:
    """How many lines stand above the header: lone cells, or details in pairs that an empty row sets apart."""
    counts = [filled(cells) for _, cells in sample]
    for place in range(1, len(sample)):
        above, width, below = max(counts[:place]), counts[place], counts[place + 1 :]
        if width <= above or above > 2:
            continue
        heads_a_table = bool(below) and median_high(below) > above
        if sample[place][0] > sample[place - 1][0] + 1:
            if heads_a_table or not below or width > above + 1:
                return place
        elif above == 1 and heads_a_table:
            # With no empty row between, it may as well be a list of one column whose values hold commas.
            has_figures = any(is_figure(cell) for _, cells in sample[place + 1 :] for cell in cells)
            return place if has_figures or width > 3 or len(sample[0][1]) > 2 else 0
    return 0


def _refuse_doubtful(sample: list[Line], name: str) -> None:
    (number, names), below = sample[0], [cells for _, cells in sample[1:]]
    if figure := next((str(cell) for cell in names if is_figure(cell)), None):
        raise InvalidFile(f"{name}, row {number}: '{figure}' looks like data, not a column name; {SAY_HEADER}")
    for mark in ",;\t" if filled(names) == 1 and below else ():
        if all(str(cells[0]).count(mark) == str(names[0]).count(mark) > 0 for cells in (names, *below[:3])):
            advice = f"split them into columns and save it again, or {SAY_HEADER}"
            raise InvalidFile(f"{name}: each row is one cell, with {mark!r} between its values; {advice}")
    for place, (number, cells) in enumerate(sample[1:_NEAR_TOP], 1):
        apart = number > sample[place - 1][0] + 1
        under_title = place == filled(names) == 1
        if (apart or place == 1) and cells != names and _is_second_header(cells, below[place:], apart, under_title):
            advice = f"delete it, or {SAY_HEADER}: every row below that one is then a record"
            raise InvalidFile(f"{name}, row {number} looks like units or more column names; {advice}")


def _is_second_header(cells: list[Any], below: list[list[Any]], apart: bool, under_title: bool) -> bool:
    """It has no figure, and words above columns of figures. One such word may be a mere typo in a record."""
    if not below or any(map(is_figure, cells)):
        return False
    columns = zip(cells, zip(*below, strict=False), strict=False)
    words = sum(cell != "" and all(map(is_figure, column)) for cell, column in columns)
    if apart and (words or under_title):
        return True
    return len(below) > 1 and (words > 1 or words == filled(cells) == 1 < filled(below[0]))


def _names(line: Line, name: str) -> list[str]:
    number, cells = line
    names = [" ".join(str(cell).split()) for cell in cells]
    if any("\0" in one for one in names):
        raise InvalidFile(f"{name} is not plain text; if it is UTF-16, say so with --encoding")
    if filled(names) > MAX_COLUMNS:
        raise InvalidFile(f"{name} has {filled(names):,} columns, and the limit is {MAX_COLUMNS:,}")
    if twice := next((one for one, count in Counter(names).items() if one and count > 1), None):
        places = " and ".join(letter(index) for index, one in enumerate(names) if one == twice)
        raise InvalidFile(f"{name}, row {number}: columns {places} are named '{twice}'; rename one, or {SAY_HEADER}")
    return names
