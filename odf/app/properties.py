"""Reads a `.properties` file as Java writes it and as people type it."""

import re
from dataclasses import dataclass
from pathlib import Path

import javaproperties

from odf.core import UsageError

MAX_SIZE = 1_000_000
_STRAY_BACKSLASH = re.compile(r"(?<!\\)(?:\\\\)*\\(?![\\:=#! \r\n]|u[0-9a-fA-F]{4}|$)")
_WINDOWS_PATH = re.compile(r"[=:\s][A-Za-z]:\\(?![\\\r\n])")


@dataclass(frozen=True)
class Entry:
    """One setting as it was given. A relative path in it starts at `base`."""

    key: str
    value: object
    origin: str
    base: Path
    from_file: bool = False
    stray_backslash: bool = False


def parse(text: str) -> dict[str, str]:
    return javaproperties.loads(text)


def read_properties(path: Path) -> list[Entry]:
    try:
        if path.stat().st_size > MAX_SIZE:
            raise UsageError(f"{path} is larger than {MAX_SIZE:,} bytes")
        text = path.read_text("utf-8-sig")
    except OSError as error:
        raise UsageError(f"can't read {path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise UsageError(f"{path} is not UTF-8 (see byte {error.start}); save it as UTF-8") from None
    if "\0" in text:
        raise UsageError(f"{path} is not UTF-8 text; save it as UTF-8")
    entries, line = [], 1
    try:
        for element in javaproperties.parse(text):
            if isinstance(element, javaproperties.KeyValue):
                entries.append(_entry(element, f"{path}, line {line}", path.parent))
            line += element.source.count("\n")
    except javaproperties.InvalidUEscapeError:
        key = re.split(r"[=:\s]", text.split("\n")[line - 1].strip())[0]
        raise backslash_error(key, f"{path}, line {line}") from None
    return entries


def backslash_error(key: str, origin: str) -> UsageError:
    return UsageError(
        f"{origin}: '{key}' has single backslashes, which this format reads as escapes (\\t is a tab);"
        " double each backslash, or use forward slashes"
    )


def _entry(element: javaproperties.KeyValue, origin: str, base: Path) -> Entry:
    if _WINDOWS_PATH.search(element.source):
        raise backslash_error(element.key, origin)
    source = element.source.rstrip("\r\n")
    # Spaces at the end are an accident, unless they were escaped.
    typed = re.search(r"(?<!\\)((?:\\\\)*)(\\ )?([ \t\f\xa0]*)$", source)
    value = element.value[: len(element.value) - len(typed[3])] if typed else element.value
    return Entry(element.key, value, origin, base, True, bool(_STRAY_BACKSLASH.search(source)))
