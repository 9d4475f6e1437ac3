"""Finds the header among a sheet's lines. What is in doubt is refused."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, dropwhile, islice, pairwise
from statistics import median_high
from typing import Any

from odf_files.cells import MAX_COLUMNS, NO_RESULT, SAMPLE, Line, filled, is_figure, letter, repeated
from odf_files.errors import InvalidFile

_NEAR_TOP = 12
"""How many lines are looked at for a likelier header than the first."""
_ADDRESS = re.compile(r"[^@\s]+@[^@\s]+\.\w+")
_DIGITS = re.compile(r"\d+")
_AMOUNT = re.compile(r"[-+]?\d+([.,]\d+)?")
SAY_HEADER = "give the number of the row with the column names with --header"


def without_header(lines: Iterator[Line], name: str, ragged: bool) -> tuple[list[str], Iterator[Line]]:
    """Letters for the columns, and all the lines. Those of a workbook are `ragged`: they end at their last value."""
    if not (sample := list(islice(lines, SAMPLE))):
        raise InvalidFile(f"{name} is empty")
    width = max(len(cells) for _, cells in sample) if ragged else median_high(len(cells) for _, cells in sample)
    return _names((1, [letter(index) for index in range(width)]), name), chain(sample, lines)


def split_header(
    lines: Iterator[Line], name: str, header: int | None, passed: list[str]
) -> tuple[list[str], Iterator[Line]]:
    """The column names, `""` where there is none, and the lines below them. A title is added to `passed`."""
    sample = list(islice(dropwhile(lambda line: line[0] < (header or 0), lines), SAMPLE))
    if header and not (sample and sample[0][0] == header):
        raise InvalidFile(f"{name}: row {header} is empty; {SAY_HEADER}")
    if not sample:
        raise InvalidFile(f"{name} is empty")
    if not header:
        place = _title_rows(sample)
        above, sample = sample[:place], sample[place:]
        if above and not _is_title(above, sample):
            rows = f"the rows above row {sample[0][0]} may be a title, or a table with records"
            raise InvalidFile(f"{name}: {rows}; {SAY_HEADER}")
        _refuse_doubtful(sample, name)
        passed += [f"the title above row {sample[0][0]}"] if above else []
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


def _is_title(above: list[Line], table: list[Line]) -> bool:
    """Whether something shows that the lines above the table are no header with records of their own."""
    first, *others = texts = [[cell for cell in cells if cell != ""] for _, cells in above]
    pairs = [cells for cells in texts if len(cells) == 2]
    names, below = table[0][1], [cells for _, cells in table[1:]]
    if _is_like_a_record(names, below) or not (below or " " in str(first[0]) or filled(names) > len(first) + 1):
        return False
    if pairs and all(str(label).endswith(":") for label, _ in pairs):
        return True
    if pairs and all(cell in names for cell in pairs[0]):  # the header, which comes again with more columns
        return False
    if pairs and any(map(is_figure, pairs[0])):  # then it is no header
        return not is_figure(pairs[0][0]) and not _are_amounts(pairs)
    if not pairs and (first[0] not in names or not others) and all(map(_is_phrase, others)):
        return True
    is_list = _are_amounts(pairs[1:]) if pairs else first[0] in names
    return not is_list and _words_over_figures(names, below, share=0.5) > 0


def _is_like_a_record(names: list[Any], below: list[list[Any]]) -> bool:
    """Whether a name comes again in its own column, or does so but for its digits."""
    pairs = (pair for cells in below if cells != names for pair in zip(names, cells, strict=False))
    return any(name != "" and _DIGITS.sub("0", str(name)) == _DIGITS.sub("0", str(cell)) for name, cell in pairs)


def _are_amounts(pairs: list[list[Any]]) -> bool:
    return len(pairs) > 1 and all(_AMOUNT.fullmatch(str(value)) for _, value in pairs)


def _is_phrase(cells: list[Any]) -> bool:
    return ":" in str(cells[0]) or len(str(cells[0]).split()) > 2


def _words_over_figures(cells: list[Any], below: list[list[Any]], share: float) -> int:
    """In how many columns the cell is a word, with figures in at least that share of the rows below."""
    figures = Counter(place for row in below for place, cell in enumerate(row[: len(cells)]) if is_figure(cell))
    return sum(cells[place] != "" and count >= share * len(below) for place, count in figures.items())


def _refuse_doubtful(sample: list[Line], name: str) -> None:
    (number, names), below = sample[0], [cells for _, cells in sample[1:]]
    refuse_uncalculated(sample[0], name)
    if data := next((str(cell) for cell in names if is_figure(cell) or _ADDRESS.fullmatch(str(cell))), None):
        advice = f"say --no-header if the file has none, or {SAY_HEADER}"
        raise InvalidFile(f"{name}, row {number}: '{data}' looks like data, not a column name; {advice}")
    groups = {cell for cell, after in pairwise(names) if cell == after != ""}
    if len(groups) > 1 and below and not any(map(is_figure, below[0])):
        raise InvalidFile(f"{name}, row {number} looks like names for groups of columns; {SAY_HEADER}")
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
    words = _words_over_figures(cells, below, share=1)
    if apart and (words or under_title):
        return True
    return len(below) > 1 and (words > 1 or words == filled(cells) == 1 < filled(below[0]))


def _names(line: Line, name: str) -> list[str]:
    refuse_uncalculated(line, name)
    names = [" ".join(str(cell).split()) for cell in line[1]]
    if any("\0" in one for one in names):
        raise InvalidFile(f"{name} is not plain text; if it is UTF-16, say so with --encoding")
    if filled(names) > MAX_COLUMNS:
        raise InvalidFile(f"{name} has {filled(names):,} columns, and the limit is {MAX_COLUMNS:,}")
    taken, turns = set(names), Counter[str]()
    for place, one in enumerate(names):
        turns[one] += 1
        if one and turns[one] > 1:
            while repeated(one, turns[one]) in taken:
                turns[one] += 1
            names[place] = repeated(one, turns[one])
    return names


def refuse_uncalculated(line: Line, name: str) -> Line:
    number, cells = line
    if NO_RESULT in cells:
        advice = "open the file in a spreadsheet program, let it calculate everything, and save it"
        place = f"{letter(cells.index(NO_RESULT))}{number}"
        raise InvalidFile(f"{name}: the formula in {place} has no saved result; {advice}")
    return line
