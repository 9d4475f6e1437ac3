"""The zip archive that an XLSX, XLSB or ODS workbook is, and the XML in it."""

import posixpath
from collections.abc import Iterator
from typing import IO, Any
from urllib.parse import unquote
from zipfile import ZipFile

from lxml import etree

from odf_files.errors import InvalidFile

MAX_UNPACKED = 1_000_000_000
MAX_HELD = 200_000_000
"""Of what is held in memory whole, such as the texts that all sheets share."""
MAX_RATIO = 200


class Package:
    """Finds a part whatever its letter case and slashes, as Excel does."""

    def __init__(self, file: IO[bytes], name: str) -> None:
        self.name, self._zip = name, ZipFile(file)
        self._parts = {_plain(part.filename): part for part in self._zip.infolist()}
        self._check_size()
        if any(part.flag_bits & 1 for part in self._parts.values()):
            raise has_password(name)

    def __contains__(self, part: str) -> bool:
        return part in self._parts

    def __iter__(self) -> Iterator[str]:
        return iter(self._parts)

    def open(self, part: str, held: bool = False) -> IO[bytes]:
        if part not in self._parts:
            raise ValueError(f"its part {part} is missing")
        if held:
            check_held(f"{self.name}: {part}", self._parts[part].file_size)
        return self._zip.open(self._parts[part])

    def elements(self, part: str, *tags: str, held: bool = True) -> Iterator[Any]:
        with self.open(part, held) as stream:
            yield from elements(stream, *tags)

    def relations(self, part: str) -> dict[str, tuple[str, str]]:
        """By id, the kind and name of each part that `part` refers to. The package's own are those of `""`."""
        folder, base = posixpath.split(part)
        listing = posixpath.join(folder, "_rels", f"{base}.rels")
        return {
            one.get("Id"): (one.get("Type", "").rpartition("/")[2], _plain(one.get("Target", ""), folder))
            for one in (self.elements(listing, "Relationship") if listing in self else ())
        }

    def main_part(self) -> str:
        named = [part for kind, part in self.relations("").values() if kind == "officeDocument"]
        for part in (*named, "xl/workbook.xml", "xl/workbook.bin"):
            if part in self and not part.startswith(("word/", "ppt/")):
                return part
        if any(part.endswith(".iwa") for part in self):
            raise InvalidFile(f"{self.name} is a file of Apple's Numbers or Pages; export it as XLSX or CSV")
        raise InvalidFile(f"{self.name} is a zip archive or a document, not a workbook")

    def _check_size(self) -> None:
        """A part never unpacks to more than its declared size, so a zip bomb is known without unpacking it."""
        parts = self._zip.infolist()
        size = sum(part.file_size for part in parts)
        if size > MAX_UNPACKED:
            raise InvalidFile(f"{self.name} unpacks to {size:,} bytes, and the limit is {MAX_UNPACKED:,}")
        if size > max(10_000_000, MAX_RATIO * sum(part.compress_size for part in parts)):
            raise InvalidFile(f"{self.name} unpacks to more than {MAX_RATIO} times its size, which is the limit")


def elements(stream: IO[bytes], *tags: str) -> Iterator[Any]:
    """Each element with one of these names, in any namespace. It is forgotten when the next is asked for."""
    found = etree.iterparse(
        stream, tag=[f"{{*}}{tag}" for tag in tags], resolve_entities=False, remove_comments=True, remove_pis=True
    )
    for place, (_, element) in enumerate(found):
        if not place and (declared := element.getroottree().docinfo.internalDTD) is not None and declared.entities():
            raise ValueError("its XML declares entities")
        yield element
        element.clear()
        while (before := element.getprevious()) is not None and before.tag == element.tag:
            element.getparent().remove(before)


def local(name: str) -> str:
    """An element's or attribute's name without its namespace."""
    return name.rpartition("}")[2]


def check_held(what: str, size: int) -> None:
    if size > MAX_HELD:
        raise InvalidFile(f"{what} has {size:,} bytes, and the limit is {MAX_HELD:,}")


def has_password(name: str) -> InvalidFile:
    return InvalidFile(f"{name} has a password; save it without one")


def _plain(part: str, folder: str = "") -> str:
    return posixpath.normpath(posixpath.join("/", folder, unquote(part).replace("\\", "/"))).lstrip("/").lower()
