"""Reads rows from a JSON array or from JSON Lines, a piece at a time, with every decimal kept exact."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from decimal import Decimal
from typing import IO, Any

from odf.core import UsageError
from odf.core.values import MAX_SIZE

_PIECE = 1 << 18
_SPACE = re.compile(r"[ \t\r\n]*")
_KINDS = {list: "a list", str: "a text", bool: "true or false", type(None): "null"}


class JsonRow(dict[str, Any]):
    __slots__ = ("origin",)
    origin: str


def read_json(file: IO[str], name: str) -> Iterator[JsonRow]:
    reader = _Reader(file, name)
    if not reader.peek() and name.lower().endswith(".json"):  # JSON Lines may have no line
        raise UsageError(f"{name} is empty; a file with no rows holds []")
    if not reader.take("["):
        while reader.peek():
            yield reader.row()
        return
    more = not reader.take("]")
    while more:
        yield reader.row()
        more = reader.take(",")
        if not more and not reader.take("]"):
            raise reader.mistake("expected ',' or ']'" if reader.peek() else "the file ends before its list does")
    if reader.peek():
        raise reader.mistake("there is more after the end of the list")


def _fields(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        raise ValueError(f"the field '{Counter(name for name, _ in pairs).most_common(1)[0][0]:.80}' is given twice")
    return fields


_DECODER = json.JSONDecoder(parse_float=Decimal, object_pairs_hook=_fields)


class _Reader:
    def __init__(self, file: IO[str], name: str) -> None:
        self._file, self._name = file, name
        self._text, self._at, self._line = "", 0, 1

    def mistake(self, problem: str) -> UsageError:
        return UsageError(f"{self._name}, line {self._line}: {problem}; nothing was submitted")

    def peek(self) -> str:
        """The next character that is not a space, or nothing at the end."""
        while True:
            self._advance(_SPACE.match(self._text, self._at).end())  # type: ignore[union-attr]
            if self._at < len(self._text) or not self._read_on():
                return self._text[self._at : self._at + 1]

    def take(self, mark: str) -> bool:
        found = self.peek() == mark
        self._at += found
        return found

    def row(self) -> JsonRow:
        self.peek()
        value, end = self._value()
        if type(value) is not dict:
            raise self.mistake(f"a row is an object with named fields, not {_KINDS.get(type(value), 'a number')}")
        row = JsonRow(value)
        row.origin = f"{self._name}, line {self._line}"
        self._advance(end)
        return row

    def _value(self) -> tuple[Any, int]:
        while True:
            try:
                return _DECODER.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                cut_off = error.msg.startswith("Unterminated") or error.pos > len(self._text) - 20
                if not (cut_off and self._read_on()):
                    near = self._text[error.pos : error.pos + 30].partition("\n")[0]
                    self._advance(error.pos)
                    place = f"before `{near}`" if near else "at its end"
                    raise self.mistake(f"not valid JSON ({error.msg.removesuffix(' at')} {place})") from None
            except (RecursionError, ArithmeticError):
                raise self.mistake("this row is nested too deep, or a number in it is too large") from None
            except ValueError as error:
                raise self.mistake(str(error).partition(";")[0]) from None

    def _advance(self, to: int) -> None:
        self._line += self._text.count("\n", self._at, to)
        self._at = to

    def _read_on(self) -> bool:
        unread = self._text[self._at :]
        if len(unread) > 2 * MAX_SIZE:
            raise self.mistake(f"a record holds {MAX_SIZE:,} bytes at most, and this row is longer")
        try:
            piece = self._file.read(max(_PIECE, len(unread)))
        except UnicodeError:
            encoding = getattr(self._file, "encoding", "").removesuffix("-sig")
            raise UsageError(f"{self._name} is not {encoding} text; name its encoding with --encoding") from None
        if piece:
            self._text, self._at = unread + piece, 0
        return bool(piece)
