"""Errors, and what they leave standing."""

from odf.core import ErrorEntity
from odf.engine.commit.changes import Changes
from odf.engine.commit.rows import EXEMPT, FAILED
from odf.engine.engine import Engine
from odf.engine.family.errors import STILL_OPEN
from odf.engine.reading import read_errors
from odf.store import Link

_FIRST_OPEN = f"""
    SELECT root_id, id, token_id, input FROM {{error}}
    WHERE id IN (SELECT min(id + 0) FROM {{error}} WHERE root_id {{in}} AND {STILL_OPEN} GROUP BY root_id)
    ORDER BY id"""
_NOT_UNDONE = """
    SELECT DISTINCT node FROM {effect} WHERE undoable = 1 AND kind IN ('step', 'handler')
    AND root_id IN (SELECT root_id FROM {error} WHERE resolution IS NULL)
    AND root_id NOT IN (SELECT root_id FROM {error} WHERE resolution IS NULL AND in_doubt = 1)
    AND root_id NOT IN (SELECT root_id FROM {manual} WHERE state = 'open') ORDER BY node"""


def by_id(engine: Engine, numbers: list[int]) -> list[ErrorEntity]:
    return read_errors(engine, "e.id {in} ORDER BY e.id", numbers) if numbers else []


def open_in_family(engine: Engine, root: int) -> list[ErrorEntity]:
    return read_errors(engine, f"e.root_id = ? AND {STILL_OPEN} ORDER BY e.id", root)


def first_open(changes: Changes, roots: list[int]) -> list[tuple[int, int, int, str]]:
    """Each family's oldest open error: the ids of the root, the error and its token, and the step's stored input."""
    return changes.query(_FIRST_OPEN, roots)


def steps_not_undone(link: Link) -> list[str]:
    """The steps that could be undone in failed families about which nobody is asked, by a doubt or a manual task."""
    return link.column(_NOT_UNDONE)


def has_failed_handler(link: Link) -> bool:
    """Whether an undo or an error handler has itself failed."""
    return bool(link.value(f"SELECT 1 FROM {{token}} WHERE role = {EXEMPT} AND state = {FAILED}"))
