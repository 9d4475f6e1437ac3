"""Which step of an earlier definition is which of today's. Two are paired only if nothing else could be meant."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import orjson

from odf.engine.definition.graph import reach

_HOLDERS = ("when", "switch", "loop", "within", "parallel")
_CHOOSERS = ("when", "switch", "loop")


@dataclass
class Outline:
    """A Python process as it is stored. A step's traits are what its node says of itself; format 1 has none."""

    start: str | None
    next: dict[str, list[str | None]]
    kinds: dict[str, str]
    traits: dict[str, dict[str, Any]] = field(default_factory=dict)

    @classmethod
    def of(cls, source: str) -> "Outline":
        return cls(**orjson.loads(source))

    def trait(self, id: str, name: str) -> Any:
        return self.traits.get(id, {}).get(name)

    @cached_property
    def counts(self) -> Counter[str]:
        return Counter(map(plain, self.kinds))

    @cached_property
    def held(self) -> dict[str, list[frozenset[str]]]:
        """For a step that holds others: the plain names of those that only one of its exits leads to, by exit."""
        return {id: list(self._held(id)) for id, kind in self.kinds.items() if kind in _HOLDERS}

    def _held(self, id: str) -> Iterator[frozenset[str]]:
        ways = [reach(self.next, one) if one else set() for one in self.next[id]]
        for way in ways:
            own = way - set.intersection(*ways) if self.kinds[id] in ("when", "switch") or way is not ways[0] else ()
            yield frozenset(plain(one) for one in own if self.kinds[one] not in (*_HOLDERS, "case"))

    def before(self, id: str) -> frozenset[str]:
        return frozenset(plain(one) for one, exits in self.next.items() if id in exits)

    def behind(self, id: str) -> str | None:
        return plain(one) if (one := next(iter(self.next[id]), None)) else None


def plain(id: str) -> str:
    """Steps that share a name are numbered."""
    return re.sub(r"#\d+$", "", id)


def match(old: Outline, new: Outline) -> dict[str, str]:
    """Today's id for each earlier one that has a successor."""
    pairs = _paired(old, new, holders=False)
    today = {plain(was): plain(id) for was, id in pairs.items()}  # a rename must not hide that branches were swapped
    old.held = {id: [frozenset(today.get(one, one) for one in way) for way in ways] for id, ways in old.held.items()}
    pairs |= _paired(old, new, holders=True)
    return pairs | dict(_overlapping(old, new, pairs))


def _paired(old: Outline, new: Outline, holders: bool) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for key in _keys(old, new):
        groups = defaultdict[Hashable, tuple[list[str], list[str]]](lambda: ([], []))
        for side, (outline, taken) in enumerate(((old, pairs.keys()), (new, set(pairs.values())))):
            for id, kind in outline.kinds.items():
                if id not in taken and (kind in _HOLDERS) == holders and (found := key(outline, id)):
                    groups[kind, id if ">" in id else "", found][side].append(id)
        lone = ((olds[0], news[0]) for olds, news in groups.values() if len(olds) == len(news) == 1)
        pairs |= {one: other for one, other in lone if _decide_alike(old, one, new, other)}
    return pairs


def _keys(old: Outline, new: Outline) -> list[Callable[[Outline, str], Any]]:
    """What two steps may share, the surest first. A branch without a name of its own is called after what it holds."""

    def mark(outline: Outline, id: str) -> Any:
        return outline.trait(id, "mark") if old.traits else None

    def is_settled(id: str) -> bool:
        return old.counts[plain(id)] == new.counts[plain(id)]

    def is_named(outline: Outline, id: str) -> bool:
        return outline.kinds[id] not in _CHOOSERS or bool(new.trait(id, "named"))

    def as_marked(one: Outline, id: str) -> Hashable:
        return (mark(one, id), plain(id)) if old.traits or one.kinds[id] not in _CHOOSERS else None

    return [
        lambda one, id: is_settled(id) and as_marked(one, id) and (as_marked(one, id), id),
        as_marked,
        lambda one, id: as_marked(one, id) and (as_marked(one, id), one.before(id), one.behind(id)),
        lambda one, id: as_marked(one, id) and (as_marked(one, id), one.before(id)),
        lambda one, id: as_marked(one, id) and (as_marked(one, id), one.behind(id)),
        lambda one, id: is_settled(id) and is_named(one, id) and id,
        lambda one, id: any(one.held.get(id, ())) and mark(one, id) and (mark(one, id), *one.held[id]),
        mark,
        lambda one, id: old.traits and one.trait(id, "code"),
        lambda one, id: not old.traits and is_settled(id) and id in one.held and (id, *one.held[id]),
    ]


def _decide_alike(old: Outline, one: str, new: Outline, other: str) -> bool:
    """The earlier edges are taken on today's answer, so that must be about the same steps, and mean the same."""
    if old.kinds[one] != "when":
        return True
    (no, yes), (no_now, yes_now) = old.held[one], new.held[other]
    if (yes - no) & (no_now - yes_now) or (no - yes) & (yes_now - no_now):
        return False
    is_same = old.trait(one, "mark") and old.trait(one, "mark") == new.trait(other, "mark")
    was_renamed = not (yes | no) & new.counts.keys() and not (yes_now | no_now) & old.counts.keys()
    return bool(yes & yes_now or no & no_now or (was_renamed and (is_same or (one == other and yes and yes_now))))


def _overlapping(old: Outline, new: Outline, pairs: dict[str, str]) -> Iterator[tuple[str, str]]:
    """Its condition was edited, and no other step that is left holds any of the same."""
    olds = {id: frozenset[str]().union(*ways) for id, ways in old.held.items() if id not in pairs}
    news = {id: frozenset[str]().union(*ways) for id, ways in new.held.items() if id not in pairs.values()}
    single = {name for name, count in new.counts.items() if count == 1 and old.counts[name] < 2}
    near = [(a, b) for a in olds for b in news if old.kinds[a] == new.kinds[b] and olds[a] & news[b] & single]
    for one, other in near:
        if sum(a == one or b == other for a, b in near) == 1 and _decide_alike(old, one, new, other):
            yield one, other
