"""Every key that was given, strongest first: `-D`, `ODF_*` variables, the chosen file, the files of its plugins."""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

from loguru import logger
from pydantic import BaseModel
from pydantic.alias_generators import to_camel
from pydantic.fields import FieldInfo

from odf.core import UsageError
from odf.loading.properties import MAX_SIZE, Entry

MAX_NESTING = 30
_PLACEHOLDER = re.compile(r"\$(\$?)\{([^{}]*)\}")


def normal(key: str) -> str:
    """`errorHandlingModule`, `error_handling_module` and `ERROR_HANDLING_MODULE` are one key."""
    return re.sub(r"[-_.\s]", "", key).lower()


@dataclass(frozen=True)
class Reader:
    """A field that has asked for a key. If it is a nested model's, `model` is the outermost."""

    model: type[BaseModel]
    field: FieldInfo


class Keys:
    """The keys from all sources, with the strongest entry for each.

    `fallback` looks up the placeholders that no key gives. `readers` has the fields that asked for each key.
    """

    def __init__(self, fallback: Callable[[str], str | None]) -> None:
        self._fallback = fallback
        self._entries: dict[str, Entry] = {}
        self._filled: dict[str, str] = {}
        self._used: dict[str, str] = {}
        self.readers: dict[str, list[Reader]] = {}

    def add(self, entries: Iterable[Entry]) -> None:
        """Add keys that are weaker than all so far. Of two of these with one name, the later counts."""
        self._entries = {normal(entry.key): entry for entry in entries} | self._entries

    def entry(self, key: str) -> Entry | None:
        return self._entries.get(normal(key))

    def read(self, model: type[BaseModel], field: FieldInfo, prefix: str, *names: str) -> Entry | None:
        """The entry of the first of a field's names that has one."""
        for key, name in {normal(prefix + name): name for name in reversed(names)}.items():
            self._used[key] = prefix + to_camel(name)
            self.readers.setdefault(key, []).append(Reader(model, field))
        return next(filter(None, (self.entry(prefix + name) for name in names)), None)

    def is_blank(self, entry: Entry) -> bool:
        return isinstance(entry.value, str) and not self.text(entry).strip()

    def has_any_under(self, prefix: str) -> bool:
        return any(key.startswith(normal(prefix)) for key in self._entries)

    def check_unused(self, framework_keys: Iterable[str]) -> None:
        """Call once the models are loaded: a key that nothing reads may be a typo."""
        for entry in self._entries.values():
            self.text(entry)
        framework = {normal(name): to_camel(name) for name in framework_keys}
        not_given = {key: name for key, name in self._used.items() if key not in self._entries}
        for key, entry in self._entries.items():
            if key in self._used:
                continue
            if meant := _near(key, framework):
                raise UsageError(f"{entry.origin}: unknown key '{entry.key}'; did you mean '{meant}'?")
            # Beside `url1` in one file, `url2` is no typo. An override that misses its key is one.
            if meant := _near(key, not_given if entry.source else self._used):
                logger.warning("{}: nothing reads the key '{}'; did you mean '{}'?", entry.origin, entry.key, meant)

    def text(self, entry: Entry, trail: tuple[str, ...] = ()) -> str:
        """The value with its placeholders filled. Only files have them."""
        key, size = normal(entry.key), 0

        def fill(match: re.Match[str]) -> str:
            nonlocal size
            name = match[2].strip()
            found = match[0][1:] if match[1] else self._look_up(name, (*trail, key))
            if found is None:
                raise entry.mistake(f"needs ${{{name}}}, which nothing gives; write a value, or use -D {name}=...")
            if (size := size + len(found)) > MAX_SIZE:
                raise entry.mistake(f"grows past {MAX_SIZE:,} characters")
            return found

        if entry.source is None:
            return str(entry.value)
        if len(trail) > MAX_NESTING:
            raise entry.mistake(f"lies more than {MAX_NESTING} placeholders deep")
        if entry.origin not in self._filled:
            self._filled[entry.origin] = _PLACEHOLDER.sub(fill, str(entry.value))
        return self._filled[entry.origin]

    def _look_up(self, name: str, trail: tuple[str, ...]) -> str | None:
        entry = None if normal(name) in trail else self.entry(name)
        if entry:
            self._used.setdefault(normal(name), name)
        if entry is None or entry.source is not None:
            for variable in (name, re.sub(r"\W", "_", name).upper()):
                if variable in os.environ:
                    return os.environ[variable]
        if entry is None or (normal(name) == "datadir" and not entry.value):
            return self._fallback(name)
        text = self.text(entry, trail)
        return str(path_of(entry, text)) if normal(name) == "datadir" else text


def _near(key: str, known: Mapping[str, str]) -> str | None:
    swapped = [f"{key[:at]}{key[at + 1]}{key[at]}{key[at + 2 :]}" for at in range(min(len(key), 40) - 1)]
    close = [one for one in swapped if one in known] or get_close_matches(key, known, 1, cutoff=0.8)
    is_another_word = close and key[2:].endswith(close[0])  # as `release` is to `lease`
    return known[close[0]] if close and not is_another_word else None


def path_of(entry: Entry, value: object) -> Path:
    if re.search(r"[\x00-\x1f\x7f]", str(value)):
        raise entry.mistake("is a path with a control character in it; mind single backslashes")
    if re.fullmatch(r"[\"'“‘].*[\"'”’]", str(value)):  # noqa: RUF001
        raise entry.mistake("is a path in quotes, which would be part of its name; leave them out")
    return entry.base / os.path.expanduser(str(value))  # noqa: PTH111 - Path.expanduser raises on an unknown user
