"""The lines of a CSV file."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from json import detect_encoding
from unicodedata import is_normalized

from odf.core import UsageError
from odf_files.cells import SAMPLE, Line, tidy
from odf_files.errors import InvalidFile, decoding

MAX_LINE = 1_000_000
_SEPARATORS = ",;\t|"
_PLAIN_COMMA = re.compile(r"(?<!\d),|,(?!\d)")
_DECLARED = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)


def read_delimited(
    file: io.BufferedReader, name: str, encoding: str | None, delimiter: str | None, header: int | None
) -> tuple[Iterator[Line], str]:
    """The file's lines that are not empty, and its separator."""
    texts = _texts(file, name, encoding or detect_encoding(file.peek(4)[:4]))
    head = list(islice(texts, SAMPLE + (header or 0)))
    if head and (declared := _DECLARED.fullmatch(head[0])):
        head[0], delimiter = "\n", delimiter or declared[1]
    delimiter = _chosen(delimiter) if delimiter else _separator(head[(header or 1) - 1 :] or head, name)
    return _lines(chain(head, texts), name, delimiter), delimiter


def _texts(file: io.BufferedReader, name: str, encoding: str) -> Iterator[str]:
    with decoding(name, encoding), io.TextIOWrapper(file, encoding, newline="") as stream:
        while text := stream.readline(MAX_LINE + 1):
            if len(text) > MAX_LINE:
                raise InvalidFile(f"{name} has a line of more than {MAX_LINE:,} characters, which is the limit")
            yield text.removeprefix("\ufeff")  # files that were joined have a byte order mark each


def _chosen(delimiter: str) -> str:
    delimiter = "\t" if delimiter.lower() in ("tab", "\\t") else delimiter
    if len(delimiter) != 1 or delimiter in '"\r\n':
        raise UsageError(f"the delimiter is one character, or 'tab'; not {delimiter!r}")
    return delimiter


def _separator(head: list[str], name: str) -> str:
    """The one that cuts the most rows into the same number of cells."""
    scores = {separator: _evenness(head, separator) for separator in _SEPARATORS}
    best = [separator for separator, score in scores.items() if score == max(scores.values())]
    if len(best) > 1 and scores[best[0]] and not any(map(_PLAIN_COMMA.search, head)):
        best = [separator for separator in best if separator != ","]  # each is a decimal comma
    if len(best) > 1 and scores[best[0]]:
        choices = " or ".join(map(repr, best))
        raise InvalidFile(f"{name}: its cells may be separated by {choices}; say which with --delimiter")
    return best[0]


def _evenness(head: list[str], separator: str) -> int:
    widths: list[int] = []
    with suppress(csv.Error):  # the wrong separator trips over quotes, and the sample may end inside some
        widths.extend(len(cells) for cells in _reader(head, separator) if len(cells) > 1)
    return len(widths) + max(Counter(widths).values(), default=0)


def _reader(texts: Iterable[str], delimiter: str) -> Iterator[list[str]]:
    return csv.reader(texts, delimiter=delimiter, skipinitialspace=delimiter != " ", strict=True)


def _cell(text: str) -> str:
    """Exports write `="007"`, so that a spreadsheet keeps the zeros."""
    return tidy(text[2:-1] if text[:2] == '="' and text.find('"', 2) == len(text) - 1 else text)


def _lines(texts: Iterable[str], name: str, delimiter: str) -> Iterator[Line]:
    number = 0
    try:
        for number, cells in enumerate(_reader(texts, delimiter), 1):
            whole = "\0".join(cells)  # most rows need only their spaces dropped, which is much quicker
            is_tidy = '="' not in whole and "\xa0" not in whole and is_normalized("NFC", whole)
            if any(cells := list(map(str.strip if is_tidy else _cell, cells))):
                yield number, cells
    except csv.Error as error:
        limit = f"a cell holds {csv.field_size_limit():,} characters at most"
        cause = f"{limit}; is a quote left open?" if "limit" in str(error) else "a quote is left open or is not doubled"
        raise InvalidFile(f"{name}, row {number + 1}: {cause}") from None
