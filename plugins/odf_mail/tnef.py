"""Reads winmail.dat, in which Outlook wraps a rich-text mail's files. The format is Microsoft's MS-OXTNEF."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass, field

from odf_mail.text import text_of

SIGNATURE = bytes.fromhex("789f3e22")
_BODY, _FILE_DATA, _FILE_TITLE = 0x800C, 0x800F, 0x8010
_FILE_START, _MAIL_PROPERTIES, _FILE_PROPERTIES, _CODE_PAGE = 0x9002, 0x9003, 0x9005, 0x9007
_TEXT, _HTML, _HTML_CODE_PAGE = 0x1000, 0x1013, 0x3FDE
_SHOWN_NAME, _DATA, _LONG_NAME, _MIME_TYPE, _CONTENT_ID = 0x3001, 0x3701, 0x3707, 0x370E, 0x3712
_OBJECT, _STRING, _UNICODE, _BINARY, _SEVERAL = 0x0D, 0x1E, 0x1F, 0x102, 0x1000
_SIZES = dict.fromkeys((1, 2, 3, 4, 0x0A, 0x0B), 4) | dict.fromkeys((5, 6, 7, 0x14, 0x40), 8) | {0x48: 16}


@dataclass
class File:
    """The content of a forwarded mail is a winmail.dat in its turn."""

    name: str = ""
    content: bytes = b""
    content_type: str = ""
    content_id: str = ""


@dataclass
class Winmail:
    text: str = ""
    html: str = ""
    files: list[File] = field(default_factory=list)


class _Reader:
    def __init__(self, data: bytes) -> None:
        self._data, self._at = data, 0

    def take(self, size: int, padded: bool = False) -> bytes:
        if self._at + size > len(self._data):
            raise ValueError("it is cut short")
        start, self._at = self._at, self._at + size + (-size % 4 if padded else 0)
        return self._data[start : start + size]

    def number(self, size: int = 4) -> int:
        return int.from_bytes(self.take(size), "little")

    def has_more(self) -> bool:
        """Mail programs leave a line break or padding at the end."""
        return len(self._data) - self._at > 8 or bool(self._data[self._at :].strip(b"\0\r\n "))


def read_winmail(data: bytes) -> Winmail:
    """Raises `ValueError` if it is damaged."""
    mail, charset = Winmail(), "cp1252"
    for name, value in _attributes(data):
        if name == _CODE_PAGE:
            charset = _charset(value)
        elif name == _BODY:
            mail.text = text_of(value, charset)
        elif name == _MAIL_PROPERTIES:
            found = dict(_properties(value, charset))
            mail.text = _string(found, _TEXT) or mail.text
            page = found.get(_HTML_CODE_PAGE)
            mail.html = _string(found, _HTML, _charset(page) if isinstance(page, bytes) else charset)
        elif name == _FILE_START:
            mail.files.append(File())
        elif name in (_FILE_TITLE, _FILE_DATA, _FILE_PROPERTIES):
            if not mail.files:
                raise ValueError("a file in it has no start")
            _fill(mail.files[-1], name, value, charset)
    return mail


def _fill(file: File, name: int, value: bytes, charset: str) -> None:
    if name == _FILE_TITLE:
        file.name = file.name or text_of(value, charset)
    elif name == _FILE_DATA:
        file.content = file.content or value
    else:
        found = dict(_properties(value, charset))
        file.name = _string(found, _LONG_NAME) or file.name or _string(found, _SHOWN_NAME)
        file.content_type, file.content_id = _string(found, _MIME_TYPE).lower(), _string(found, _CONTENT_ID)
        if isinstance(data := found.get(_DATA), bytes):
            file.content = data or file.content


def _attributes(data: bytes) -> Iterator[tuple[int, bytes]]:
    reader = _Reader(data)
    reader.take(6)
    while reader.has_more():
        level, name, _, size = struct.unpack("<BHHI", reader.take(9))
        if level not in (1, 2):
            raise ValueError("a part of it is neither of the mail nor of a file")
        value = reader.take(size)
        checksum = reader.number(2) if name == _FILE_DATA or reader.has_more() else 0
        if name == _FILE_DATA and sum(value) % 65536 != checksum:  # those of other parts may be wrong or missing
            raise ValueError("a file in it does not match its checksum")
        yield name, value


def _properties(data: bytes, charset: str) -> Iterator[tuple[int, str | bytes]]:
    reader = _Reader(data)
    for _ in range(reader.number()):
        kind, name = reader.number(2), reader.number(2)
        if name >= 0x8000:  # a GUID follows, and then a number or a text
            reader.take(16)
            reader.take(reader.number() if reader.number() else 4, padded=True)
        one = kind & ~_SEVERAL
        if one not in (*_SIZES, _OBJECT, _STRING, _UNICODE, _BINARY):
            raise ValueError(f"it has a property of the unknown type {kind:#x}")
        for _ in range(1 if kind in _SIZES else reader.number()):
            value = reader.take(_SIZES.get(one) or reader.number(), padded=True)
            if one in (_STRING, _UNICODE):
                yield name, text_of(value, "utf-16-le" if one == _UNICODE else charset)
            else:
                yield name, value[16:] if one == _OBJECT else value  # an object begins with a GUID


def _string(properties: dict[int, str | bytes], name: int, charset: str = "") -> str:
    value = properties.get(name, "")
    return value if isinstance(value, str) else text_of(value, charset)


def _charset(code_page: bytes) -> str:
    number = int.from_bytes(code_page[:4], "little")
    named = {20866: "koi8-r", 50220: "iso-2022-jp", 51932: "euc-jp", 54936: "gb18030"}
    return f"iso-8859-{number - 28590}" if 28590 < number <= 28606 else named.get(number, f"cp{number}")
