"""Acting on many records a few at a time, so that workers go on meanwhile."""

import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TypeVar

from odf.app.services.actors import operator
from odf.engine import Changes, Engine

T = TypeVar("T")
Progress = Callable[[int], None]
"""It is told how many are done so far."""
_CHUNK = 250


def in_chunks(
    engine: Engine, work: Callable[[list[int], Changes], T], numbers: Sequence[int], dry_run: bool, by: str | None
) -> Iterator[T]:
    """Each is a commit of its own, so an action that is cut off can simply be given again."""
    for start in range(0, len(numbers), _CHUNK):
        began, chunk = time.perf_counter(), list(numbers[start : start + _CHUNK])
        yield (engine.rehearse if dry_run else engine.commit)(partial(work, chunk), operator(by))
        if start + _CHUNK < len(numbers) and engine.database.name == "sqlite":
            time.sleep((time.perf_counter() - began) / 2)  # leaves the workers their turn at the write lock
