"""Tells which of a fan-out's earlier rows each row is. A row's seed, and so its keys, come from its number.

A row gets the number of the earlier one with the same content, else the same `_sys_reference`, else the same values in
the fields that last. Those are the fields in which some row still has an earlier value, so not a timestamp or a fresh
token. Any other row takes the number of its place, if that is free, or a new one.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Collection, Mapping
from hashlib import blake2b
from typing import Any, NamedTuple
from zlib import crc32

import orjson

from odf.core import TaskVariable

MAX_FIELDS = 16


class Likeness(NamedTuple):
    """A row's fingerprint, by which it is known again in a later split.

    `fields` has a word for each field in which the rows differ: four characters for its name, and then its value.
    """

    digest: str
    fields: str


def identify(texts: list[str], known: Mapping[int, Likeness]) -> list[tuple[int, Likeness]]:
    """The number and likeness of each row. One that is a plain value, as a BPMN item may be, has no fields."""
    contents = [orjson.loads(text) for text in texts]
    rows = [one if isinstance(one, dict) else {} for one in contents]
    names, digests = _telling_fields(rows), [blake2b(_text(one), digest_size=8).hexdigest() for one in contents]
    likes = [Likeness(digest, " ".join(_words(row, names))) for digest, row in zip(digests, rows, strict=True)]
    return list(zip(_numbers(rows, likes, known), likes, strict=True))


def _numbers(rows: list[dict[str, Any]], likes: list[Likeness], known: Mapping[int, Likeness]) -> list[int]:
    if not known:
        return list(range(len(rows)))
    by_content = defaultdict[str, deque[int]](deque)
    for number, like in sorted(known.items()):
        by_content[like.digest].append(number)
    found = {place: same.popleft() for place, like in enumerate(likes) if (same := by_content.get(like.digest))}
    if len(found) < min(len(rows), len(known)):
        earlier = {number: like.fields.split() for number, like in known.items()}
        lasting = _lasting_fields(rows, {word for words in earlier.values() for word in words})
        for names in (_tags([TaskVariable.REFERENCE]), lasting):
            found |= _pairs(rows, earlier, names, found)
    taken, unused = set(found.values()), max(len(rows) - 1, *known)
    return [
        found[place] if place in found else place if place not in taken else (unused := unused + 1)
        for place in range(len(rows))
    ]


def _pairs(
    rows: list[dict[str, Any]], earlier: dict[int, list[str]], names: dict[str, str], found: dict[int, int]
) -> dict[int, int]:
    """By place, the numbers of the rows not yet `found` that these fields tell beyond doubt."""
    taken, tags = set(found.values()), set(names.values())
    old = _unique({n: frozenset(w for w in words if w[:4] in tags) for n, words in earlier.items() if n not in taken})
    new = _unique({place: frozenset(_words(row, names)) for place, row in enumerate(rows) if place not in found})
    return {place: old[words] for words, place in new.items() if words in old}


def _unique(words: dict[int, frozenset[str]]) -> dict[frozenset[str], int]:
    counts = Counter(words.values())
    return {own: number for number, own in words.items() if own and counts[own] == 1}


def _telling_fields(rows: list[dict[str, Any]]) -> dict[str, str]:
    first = rows[0] if rows else {}
    names = [name for name, value in first.items() if len(rows) == 1 or any(row.get(name) != value for row in rows)]
    return _tags(sorted(names, key=lambda name: name != TaskVariable.REFERENCE)[:MAX_FIELDS])


def _lasting_fields(rows: list[dict[str, Any]], earlier: set[str]) -> dict[str, str]:
    tags = {word[:4] for word in earlier}
    names = {name: tag for name, tag in _tags({name for row in rows for name in row}).items() if tag in tags}
    lasting = {word[:4] for row in rows for word in _words(row, names) if word in earlier}
    return {name: tag for name, tag in names.items() if tag in lasting}


def _tags(names: Collection[str]) -> dict[str, str]:
    return {name: f"{crc32(name.encode()) & 0xFFFF:04x}" for name in names}


def _words(row: dict[str, Any], names: dict[str, str]) -> list[str]:
    return [f"{tag}{crc32(_text(row[name])):x}" for name, tag in names.items() if name in row]


def _text(value: Any) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_SORT_KEYS)
