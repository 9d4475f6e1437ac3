"""Reads a `.properties` file as Java writes it and as people type it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import javaproperties
from javaproperties import KeyValue

from odf.core import UsageError

MAX_SIZE = 1_000_000
_SPACES = " \t\f\xa0"
_WINDOWS_PATH = re.compile(r"(?:[=:,/]\s*|^\s*[^\s=:]+\s+)[\"']?[A-Za-z]:\\(?!\\|u[0-9a-fA-F]{4})")
_KEPT_ESCAPE = re.compile(r"\\(?:[\\:=#! \n]|u[0-9a-fA-F]{4}|$)")


@dataclass(frozen=True)
class Entry:
    """One setting as it was given. A relative path in it starts at `base`; `source` is its text in a file."""

    key: str
    value: object
    origin: str
    base: Path
    source: str | None = None

    def mistake(self, problem: str) -> UsageError:
        return UsageError(f"{self.origin}: '{self.key}' {problem}")

    def has_single_backslash(self) -> bool:
        """Whether a backslash was lost, or made a control character of the letter behind it."""
        return "\\" in _KEPT_ESCAPE.sub("", self.source or "")


BACKSLASHES = (
    "has single backslashes, which this format reads as escapes (\\t is a tab);"
    " double each backslash, or use forward slashes"
)


def read_properties(path: Path) -> list[Entry]:
    entries = list(parse(read_text(path), path))
    for entry, following in zip(entries, [*entries[1:], None], strict=False):
        if _WINDOWS_PATH.search(entry.source or ""):
            raise entry.mistake(BACKSLASHES)
        if following and _was_to_continue(entry.source or "", following.source or ""):
            raise entry.mistake("has spaces after its last backslash; remove them, so that the next line continues it")
    return [Entry(entry.key, _trimmed(entry), entry.origin, entry.base, entry.source) for entry in entries]


def parse(text: str, path: Path) -> Iterator[Entry]:
    """The entries exactly as Java reads them."""
    line = 1
    try:
        for element in javaproperties.parse(text):
            if isinstance(element, KeyValue):
                yield Entry(element.key, element.value, f"{path}, line {line}", path.parent, element.source)
            line += element.source.count("\n")
    except javaproperties.InvalidUEscapeError:
        key = re.split(r"[=:\s]", text.split("\n")[line - 1].strip())[0]
        raise UsageError(f"{path}, line {line}: '{key}' {BACKSLASHES}") from None


def read_text(path: Path) -> str:
    """A file of settings, or a message that says why it can't be read."""
    try:
        if path.stat().st_size > MAX_SIZE:
            raise UsageError(f"{path} is larger than {MAX_SIZE:,} bytes")
        text = path.read_text("utf-8-sig")
    except OSError as error:
        raise UsageError(f"can't read {path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise UsageError(f"{path} is not UTF-8 (see byte {error.start}); save it as UTF-8") from None
    if text.count("\0") > 1:  # UTF-16, which may pass for UTF-8
        raise UsageError(f"{path} is not UTF-8 text; save it as UTF-8")
    return text


def _typed(source: str) -> str:
    """The source without the spaces at its end, which are an accident unless a backslash keeps one."""
    source = source.rstrip("\n")
    bare = source.rstrip(_SPACES)
    return source[: len(bare) + _ends_in_escape(bare)]


def _ends_in_escape(text: str) -> bool:
    return (len(text) - len(text.rstrip("\\"))) % 2 == 1


def _trimmed(entry: Entry) -> str:
    return javaproperties.loads(_typed(entry.source or "")).get(entry.key, "")


def _was_to_continue(source: str, following: str) -> bool:
    indents = [len(text) - len(text.lstrip(_SPACES)) for text in (source, following)]
    return _ends_in_escape(source.rstrip("\n").rstrip(_SPACES)) and indents[1] > indents[0]
