"""Which columns an update has to write. One that is left out spares its indexes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import compress, count
from operator import eq, ne

from odf.store.database import Row

_WORTH_A_STATEMENT = 16


def grouped(before: list[Row], after: list[Row]) -> Iterator[tuple[Sequence[int], list[Row]]]:
    """The rows of `after` in groups, each with the places at which they differ. Small groups become one."""
    if len(after) == 1:
        yield list(compress(count(), map(ne, before[0], after[0]))), after
        return
    columns = enumerate(zip(zip(*before, strict=True), zip(*after, strict=True), strict=True))
    changed = {place: pair for place, pair in columns if pair[0] != pair[1]}
    if len(after) <= _WORTH_A_STATEMENT or not any(any(map(eq, *pair)) for pair in changed.values()):
        yield list(changed), after
        return
    groups = defaultdict[tuple[bool, ...], list[Row]](list)
    for differs, row in zip(zip(*(map(ne, *pair) for pair in changed.values()), strict=True), after, strict=True):
        groups[differs].append(row)
    if small := {differs: groups.pop(differs) for differs in list(groups) if len(groups[differs]) < _WORTH_A_STATEMENT}:
        groups[tuple(map(any, zip(*small, strict=True)))] += [row for group in small.values() for row in group]
    yield from ((list(compress(changed, differs)), group) for differs, group in groups.items())
